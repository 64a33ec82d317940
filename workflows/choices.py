"""The names, defaults and limits of the arguments that the commands show. It is quick to import."""

from photolode.pipeline.build import settings
from photolode.pipeline.compute import devices
from photolode.pipeline.geo import gpx
from photolode.pipeline.models import presets, registry

DEFAULT_MODEL = registry.DEFAULT_MODEL
NETWORKS = tuple(registry.MODELS)
MODELS_WITHOUT_WEIGHTS = registry.WITHOUT_WEIGHTS
TEXT_MODEL, TEXT_DOWNLOAD = registry.TEXT_MODEL, registry.TEXT_DOWNLOAD
QUALITIES = tuple(presets.PRESETS)
GLOBAL_INDEXES = settings.GLOBAL_INDEXES
CLUSTERERS = tuple(settings.CLUSTERERS)
SCORINGS = settings.SCORINGS
DEVICES = devices.DEVICES

MINING_METHODS = ("graph", "iqmeans")
LANDMARK_FORMATS = ("csv", "geojson", "links")
NAMINGS = ("holidays", "ukbench")

PAIRS_A_PHOTO = 20  # that are worth matching for a 3D model
RECONSTRUCTED_PHOTOS = 100  # of a landmark
MAX_GPX = gpx.LARGEST  # bytes
EVALUATED_QUERIES = 1000
EVALUATED_RANKS = 2000  # of each query

THUMBNAILS, DOWNLOADING = "Making thumbnails", registry.DOWNLOAD_STAGE
DETAILING = "Describing in detail"  # the second pass of a large first run
YIELDING_STAGES = THUMBNAILS, registry.TEXT_STAGE  # they may be stopped at no cost
