"""The pages, in Chromium, against a real server."""

import io
import re
import zipfile
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from conftest import scene
from PIL import Image
from playwright.sync_api import expect
from sample import photo
from serving import chromium, serving
from serving_here import serving_here
from web_album import MARKUP

from photolode.pipeline.storage.store import Store
from photolode.workflows.explorer import Explorer
from photolode.workflows.web import TILES

SCENE_1 = scene(1, 4) | {MARKUP}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def faults():
    """Errors in the console, dialogs, and requests to another host. A test takes out what it expects."""
    found = []
    yield found
    assert not found


@pytest.fixture(scope="module")
def signed_in(browser, server):
    """The cookie and the key of a browser that has opened the printed address."""
    with browser.new_page() as tab:
        tab.goto(server.url)
        return tab.context.storage_state()


@pytest.fixture
def page(browser, server, signed_in, faults):
    window = {"width": 1280, "height": 800}
    with browser.new_context(base_url=server.url, viewport=window, storage_state=signed_in) as context:
        tab = context.new_page()
        tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
        tab.on("pageerror", lambda error: faults.append(str(error)))
        tab.on("dialog", lambda dialog: faults.append(dialog.message))

        def elsewhere(route):
            faults.append(route.request.url)
            Image.new("RGB", (256, 256)).save(tile := io.BytesIO(), "PNG")
            route.fulfill(body=tile.getvalue(), content_type="image/png")

        context.route(lambda url: urlsplit(url).hostname != "127.0.0.1", elsewhere)
        yield tab


def asked(page):
    return {name: value for name, [value] in parse_qs(urlsplit(page.url).query).items()}


def expect_verified(page, names):
    shown = page.locator("section.verified .hit .name")
    expect(shown).to_have_count(len(names))
    assert set(shown.all_text_contents()) == names


def heading(page):
    return page.get_by_role("heading", level=1)


@pytest.mark.full
def test_upload_box_hits_match_and_back(page, tmp_path):
    both = Image.new("RGB", (800, 300))
    for n in (0, 1):
        both.paste(photo(n, 50), (400 * n, 0))
    both.save(tmp_path / "both.png")
    page.goto("/")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Search with a photo").click()
    chooser.value.set_files(tmp_path / "both.png")
    expect_verified(page, scene(0) | SCENE_1)

    frame = page.locator(".boxed").bounding_box()
    page.mouse.move(frame["x"] + 0.55 * frame["width"], frame["y"] + 0.1 * frame["height"])
    page.mouse.down()
    page.mouse.move(frame["x"] + 0.95 * frame["width"], frame["y"] + 0.9 * frame["height"], steps=4)
    page.mouse.up()
    expect_verified(page, SCENE_1)
    np.testing.assert_allclose(list(map(int, asked(page)["box"].split(","))), (440, 30, 760, 270), atol=3)
    expect(page.locator("section.verified .hit .found")).to_have_count(5)
    expect(page.locator("section.similar .hit .found")).to_have_count(0)

    expect(badge := page.locator("section.verified .badge").first).to_have_text("99%")
    points = int(badge.get_attribute("title").split()[0])
    page.locator("section.verified a.tile").first.click()
    expect(page.locator(".verdict")).to_contain_text("Verified")
    expect(page.locator(".pair .link")).to_have_count(points)
    page.reload()
    expect(page.locator(".pair .link")).to_have_count(points)
    page.go_back()
    expect_verified(page, SCENE_1)
    page.go_back()
    expect_verified(page, scene(0) | SCENE_1)
    page.go_back()
    expect(heading(page)).to_have_text("Collection")


@pytest.mark.parametrize("way", ["drop", "paste"])
def test_a_photo_is_dropped_or_pasted(page, query_photo, way):
    page.goto("/landmarks")
    expect(heading(page)).to_be_visible()
    page.evaluate(
        """([way, bytes]) => {
            const given = new DataTransfer();
            given.items.add(new File([new Uint8Array(bytes)], "mine.jpg"));
            const Event = way === "drop" ? DragEvent : ClipboardEvent;
            dispatchEvent(new Event(way, { dataTransfer: given, clipboardData: given }));
        }""",
        [way, list(query_photo.read_bytes())],
    )
    expect_verified(page, SCENE_1)


def test_a_file_name_full_of_markup_stays_text(page, ids):
    page.goto(f"/photos/{ids[MARKUP]}")
    expect(heading(page)).to_have_text(MARKUP)
    assert page.title() == f"{MARKUP} · Photolode"
    page.get_by_role("link", name="Search with it").click()
    expect_verified(page, SCENE_1 - {MARKUP})
    page.locator("section.verified a.tile").first.click()
    expect(page.locator(".verdict")).to_be_visible()
    expect(page.locator("main header")).to_contain_text(MARKUP)
    page.goto("/library")
    expect(page.locator("ul.rows li").last).to_contain_text("<b>empty.jpg")
    expect(page.locator("main b, img[src=x]")).to_have_count(0)


def test_a_landmark_is_opened_renamed_and_exported(page):
    page.goto("/landmarks")
    expect(page.locator("a.card")).to_have_count(5)
    page.locator("a.card").nth(1).click()
    expect(page.locator("section a.tile")).to_have_count(6)
    page.get_by_role("button", name="Rename").click()
    page.get_by_role("textbox", name="Name").fill(name := "<img src=x onerror=alert(2)> 1st")
    page.keyboard.press("Enter")
    expect(heading(page)).to_have_text(name)
    page.get_by_role("link", name="Match graph").click()
    expect(page.locator(".graph .node")).to_have_count(6)
    assert page.locator(".graph .edge").count() >= 5
    page.get_by_text("Export").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="The photos (ZIP)").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        assert {entry.split()[-1] for entry in archive.namelist()} == scene(0)
    page.go_back()
    expect(page.locator("a.card .name").nth(1)).to_have_text(name)


def test_the_grid_is_filtered_and_the_back_button_undoes_it(page):
    tiles = page.locator(".grid a.tile")
    page.goto("/")
    expect(page.locator("main header")).to_contain_text("29 photos")
    expect(page.get_by_role("link", name="1 file skipped")).to_be_visible()
    page.select_option("select[name=folder]", label="\u2003street (8)")
    expect(tiles).to_have_count(8)
    page.fill("input[name=since]", "2020-05-06")
    expect(tiles).to_have_count(2)
    page.reload()
    expect(tiles).to_have_count(2)
    page.select_option("select[name=landmark]", label="Landmark 3 (5)")
    expect(page.locator(".empty")).to_contain_text("No photo fits")
    page.go_back()
    page.go_back()
    expect(tiles).to_have_count(8)
    expect(tiles.first.locator("img")).to_have_js_property("naturalWidth", 480)


def test_the_keys_alone_lead_from_the_grid_to_a_boxed_search(page):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    page.goto("/")
    expect(page.locator(".grid a.tile").first).to_be_visible()
    press("ArrowRight", "ArrowRight", "Enter")
    expect(heading(page)).to_have_text("street5.jpg")
    press("ArrowRight")
    expect(heading(page)).to_have_text("street4.jpg")
    press("s")
    expect(page.locator("section.verified .hit")).to_have_count(7)
    press("b", "ArrowLeft", "Shift+ArrowDown", "Enter")
    expect(page).to_have_url(re.compile("box="))
    assert asked(page)["box"] == "108,90,348,279"
    press("3")
    expect(heading(page)).to_have_text("Landmarks")
    press("?")
    expect(page.get_by_role("dialog")).to_be_visible()


def test_the_map_marks_estimates_and_loads_tiles_only_when_asked(page, faults):
    page.goto("/places")
    expect(page.locator("aside a.tile")).to_have_count(8)
    expect(page.locator("aside .badge")).to_contain_text(["≈"])
    expect(page.locator(".map .tally.guess")).to_have_text("≈1")
    expect(page.locator(".map .flag")).to_have_count(1)
    assert not faults
    with page.expect_response(re.compile(r"\.png")):
        page.get_by_label("Street map").check()
    page.goto("/library")
    assert {urlsplit(url).hostname for url in faults} == {urlsplit(TILES).hostname}
    faults.clear()


def test_duplicates_stand_side_by_side(page):
    page.goto("/duplicates")
    expect(page.locator(".groups section .copy")).to_have_count(3)
    expect(page.locator(".copy", has_text="small.jpg")).to_contain_text(re.compile(r"300 × 225.*KB.*copies"))


def test_errors_say_what_is_wrong(page, faults, tmp_path):
    for path, cause in (("/photos/999", "no photo 999"), ("/nowhere", "no such page")):
        page.goto(path)
        expect(page.locator(".empty")).to_contain_text(cause)
    (tmp_path / "notes.jpg").write_text("notes")
    page.set_input_files("#pick", tmp_path / "notes.jpg")
    expect(page.locator("#toast")).to_contain_text(re.compile("notes.jpg.*not an image"))
    assert [re.search(r"status of (\d+)", fault)[1] for fault in faults] == ["404", "404", "400"]
    faults.clear()


def test_the_theme_follows_the_system_until_one_is_chosen(page):
    def brightness():
        return np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("L")).mean()

    page.goto("/library")
    assert brightness() > 200
    page.emulate_media(color_scheme="dark")
    assert brightness() < 50
    page.get_by_role("button", name="Light or dark").click()
    page.reload()
    assert brightness() > 200


@pytest.mark.parametrize("pages", [2, pytest.param(None, marks=pytest.mark.full)], ids=["some", "all"])
def test_the_pages_fit_a_phone(page, ids, pages):
    page.set_viewport_size({"width": 360, "height": 720})
    own, hit = ids[MARKUP], ids["wall1-view0.jpg"]
    parts = {
        "/": ".grid a.tile",
        f"/photos/{own}": "dl",
        f"/search?photo={own}": ".hit",
        f"/match?photo={own}&hit={hit}": ".pair svg",
        "/landmarks": "a.card",
        "/landmarks/1?show=graph": ".graph",
        "/places": ".pile",
        "/duplicates": ".copy",
        "/library": "ul.rows",
    }
    for path, part in list(parts.items())[:pages]:
        page.goto(path)
        expect(page.locator(part).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        expect(page.locator("#nav a.page").last).to_be_in_viewport()


def test_a_job_and_an_offline_folder_are_shown(page, filled, folder, tmp_path):
    with Explorer.open(collection := filled.status().collection) as photos:
        photos.make_thumbnails(lambda done, total: None)
    with serving_here(collection) as own, Store.open(collection).writing():  # so that the job has to wait
        own.http.post("/api/jobs", json={"task": "mine"})
        folder.rename(tmp_path / "unplugged")
        page.goto(own.url)
        expect(page.locator(".job .progress")).to_be_visible()
        expect(page.locator(".notice", has_text=f"{folder} is offline")).to_be_visible()
        page.close()


@pytest.mark.full
def test_a_new_collection_shows_its_progress_and_then_its_photos(page, folder, tmp_path):
    with serving(folder, "-c", tmp_path / "c.lode", "--model", "none") as fresh:
        page.goto(fresh.url)
        expect(page.locator(".job .progress")).to_be_visible()
        fresh.settle()
        expect(page.locator("main header")).to_contain_text("20 photos")
        expect(page.locator(".job .progress")).to_be_hidden()
        folder.rename(tmp_path / "unplugged")
        page.reload()
        expect(page.locator(".notice")).to_contain_text(f"{folder} is offline")
        page.close()


@pytest.mark.full
def test_an_empty_page_follows_every_commit(page, photos, tmp_path):
    (tmp_path / "empty").mkdir()
    with serving_here(photos.index(tmp_path / "empty", model="none").collection) as own:
        own.http.post("/api/jobs", json={"task": "index"})
        own.settle()
        page.goto(own.url)
        for _ in range(3):
            expect(page.locator(".empty:not(.old)")).to_contain_text("None was found")
            page.evaluate("document.querySelector('.empty').classList.add('old')")
            page.evaluate("dispatchEvent(new Event('commit'))")
        page.close()


@pytest.mark.full
def test_a_silent_server_is_named_until_it_answers_again(page, faults):
    page.goto("/")
    page.route("**/api/activity", lambda route: route.abort())
    expect(page.locator("#toast")).to_contain_text("The server does not answer")
    page.unroute("**/api/activity")
    expect(page.locator("#toast")).to_be_empty()
    assert faults and all("ERR_FAILED" in fault for fault in faults)
    faults.clear()


@pytest.mark.full
def test_going_back_finds_the_last_photo_and_the_last_place(page):
    page.set_viewport_size({"width": 700, "height": 400})
    page.goto("/")
    tiles = page.locator(".grid a[data-tile]")
    third = tiles.nth(2).get_attribute("href")
    tiles.first.click()
    for _ in range(2):
        name = page.locator(".viewer h1").text_content()
        page.keyboard.press("ArrowRight")
        expect(heading(page)).not_to_have_text(name)
    page.keyboard.press("Escape")
    expect(page.locator(".grid a:focus")).to_have_attribute("href", third)

    page.evaluate("scrollTo(0, 333)")
    page.wait_for_function("() => history.state.scroll === 333")
    page.go_forward()
    expect(page.locator(".viewer")).to_be_visible()
    page.go_back()
    expect(page.locator(".grid")).to_be_visible()
    assert page.evaluate("scrollY") == 333
