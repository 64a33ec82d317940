from .akm import AKM as AKM
from .kmeans import KMeans as KMeans
