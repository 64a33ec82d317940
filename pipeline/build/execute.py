"""Write the files that a `Plan` asks for. None is live until the caller commits the change."""

from photolode.pipeline.build import vector_sets
from photolode.pipeline.build.construction import Construction
from photolode.pipeline.build.ingest import Ingest
from photolode.pipeline.build.plan import Plan
from photolode.pipeline.build.site import Site
from photolode.pipeline.build.turns import Turns, oldest_first
from photolode.pipeline.media.scan import as_found
from photolode.pipeline.models import phrases
from photolode.pipeline.storage import descriptions, photos
from photolode.pipeline.storage.descriptions import DescriptionCache
from photolode.pipeline.storage.landmarks import RECONSTRUCTION
from photolode.pipeline.storage.store import Change, live_files


def taken_up(site: Site, plan: Plan) -> tuple[Construction, DescriptionCache, set[int]]:
    """How far it has got, the descriptions of the other photos, and the photos that have none."""
    construction = Construction(site, plan)
    wanted = plan.to_encode - construction.done
    described = DescriptionCache(site.store, site.batches(), wanted, site.kind)
    return construction, described, {photo for photo in wanted if photo not in described}


def gather(site: Site, plan: Plan, ingest: Ingest) -> tuple[Construction, DescriptionCache]:
    """For the plan as the descriptions allow it. What the cache lacks is described again."""
    construction, described, lost = taken_up(site, plan)
    if lost:
        files = {
            p: as_found(p, entry) for p, entry in plan.entries.items() if lost.intersection(entry.photos)
        }
        ingest.read(oldest_first(files), again=True, frames=lost, turn=Turns(site, lambda _: plan))
        construction, described, lost = taken_up(site, plan)
    construction.plan = plan.without(lost)
    if construction.plan.rebuild != plan.rebuild:
        return gather(site, construction.plan, ingest)
    return construction, described


def execute(site: Site, construction: Construction, described: DescriptionCache) -> Change:
    """Train, encode and match, for what `gather` has given."""
    store, plan = site.store, construction.plan
    with store.transaction() as db:
        files, known = live_files(db), photos.feature_counts(db).keys()
    live, forgotten = plan.live, plan.forgotten
    sound = [stored for stored in files if stored not in plan.damaged and stored not in described.lost]
    batches = [stored for stored in sound if stored.kind == descriptions.KIND]
    pending = known - plan.indexed - live - plan.dropped  # a stopped run's, which wait for their folder
    vector_sets.report_loss(plan.damaged)
    if plan.compacts and not live:
        return Change.between(files, list(descriptions.compacted(store, batches, pending)), forgotten)

    construction.add(sorted(plan.to_encode - construction.done), described)
    vocabulary, *searched = construction.finish()
    kept = [
        vocabulary,
        *(stored for stored in sound if stored.kind in (phrases.KIND, descriptions.STAGED)),
        *searched,
        *vector_sets.without(store, sound, {*forgotten, *plan.redescribed}),
    ]
    kept += [s for s in sound if s.kind == RECONSTRUCTION and set(forgotten).isdisjoint(s.meta["photos"])]
    if not plan.keeps_descriptions(vocabulary):
        kept += descriptions.compacted(store, batches, pending)
    else:
        kept += descriptions.compacted(store, batches, live | pending) if plan.compacts else batches
    return Change.between(files, kept, forgotten)
