"""Ground truth is read as users save it."""

import json
import unicodedata
from pathlib import Path

import pytest
import truths
from truths import FILES, asked, names_of

from photolode.core.errors import InputError, NotFoundError
from photolode.workflows.evaluation.truth import read_naming, read_truth

read = truths.read  # a fixture

ROWS = [("Café 1.jpg", "Tür"), ("t2.jpg", "Tür"), ("t3.JPG", "Tür"), ("u1.jpg", "7"), ("u2.png", "7")]
GROUPS = [{1, 2, 3}, {4, 5}]


def lines(row="{0},{1}", header="photo,label\n", change=str):
    return header + "".join(row.format(change(name), label, n) + "\n" for n, (name, label) in enumerate(ROWS))


def full(name):
    return next(file for file in FILES if file.endswith(name))


SAVED = {
    "clean": lines(),
    "excel": "\ufeffsep=;\r\n" + lines("{0};{1}", "Photo;Label\n").replace("\n", "\r\n"),
    "old mac": lines().replace("\n", "\r"),
    "tabs": lines("{0}\t{1}", "file name\tclass\n"),
    "bars": lines("{0} | {1}", "IMAGE | CATEGORY\n"),
    "spaces": lines('"{0}" {1}', ""),
    "quotes": lines('"{0}", "{1}, east"', '"photo", "label"\n'),
    "commas in the other separator": lines("{1}, east;{0}", "", full),
    "title and empty rows": lines("{0},{1},,\n,,,\n", "My photos,,,\nMade,2024-01-02\n\nphoto,label,,\n"),
    "no header": lines(header=""),
    "title and no header": lines(header="Holiday 2019\n"),
    "unknown header": lines("{0};{1}", "Meine Bilder\nDatei;Gruppe\n"),
    "label first": lines("{1},{0}", ""),
    "extra columns": lines("{2},x,{0},{1},4", ",note,photo,label,stars\n"),
    "row numbers and no header": lines("{2},{0},{1}", ""),
    "class and its name": lines("{0},{1},the {1}", "photo,class_id,class_name\n"),
    "name and path": lines("{0},x/{0},{1}", "a,b,c\n").replace("x/u", "b/u").replace("x/", "a/"),
    "joined files": lines() + lines(),
    "windows paths": lines(
        change=lambda name: "C:\\Users\\Me\\My Pictures\\" + full(name).replace("/", "\\")
    ),
    "absolute paths": lines(change=lambda name: f"/pics/{full(name)}"),
    "relative paths": lines(change=lambda name: f"../pics/./{full(name)}"),
    "links": lines(change=lambda name: Path("/pics", full(name)).as_uri()),
    "no extension": lines(change=lambda name: name[:-4]),
    "letter case": lines(change=str.swapcase).replace("Tür", "TÜR", 1),
    "decomposed": lines(change=lambda name: unicodedata.normalize("NFD", name)).replace("ü", "u\u0308", 1),
    "no-break space": lines().replace(" ", "\xa0"),
    "labels in cp1252": lines().encode().replace("ü".encode(), b"\xfc"),
    "a list for each label": "label,photos\nx,Café 1.jpg; t2.jpg; t3.JPG\ny,u1 u2\n",
    "our export": lines('{1},"",1,{2},"{0}"', "landmark,name,view,rank,path\n", lambda n: f"/pics/{full(n)}"),
}


@pytest.mark.parametrize("form", SAVED)
def test_labels_as_they_are_saved(read, form):
    truth, left_out = read(SAVED[form])
    assert (truth.format, truth.groups, left_out) == ("labels", GROUPS, {})
    assert asked(truth)[0] == (1, {2, 3}, {1}) and len(truth.questions) == 5


@pytest.mark.parametrize(
    "text",
    [
        "query,positive\nt2.jpg,Café 1.jpg\nT2.JPG,t3.jpg\nu1,u2\n",
        "t2.jpg,Café 1.jpg\nt2.jpg,t3.jpg\nu1.jpg,u2.png\n",
        "t2.jpg,Café 1.jpg,t3.jpg\nu1.jpg,u2.png\n",
        "Positives,Query\nCafé 1.jpg;t3.jpg,t2.jpg\nu2.png,u1.jpg\n",
        "query,positives\nt2.jpg,\"['Café 1.jpg', 't3.jpg']\"\nu1.jpg,['u2.png']\n",
        "query,positive,negative\nt2.jpg,Café 1.jpg,u1.jpg\nt2.jpg,t3.jpg,u2.png\nu1.jpg,u2.png,t2.jpg\n",
        "query,photo,relevant\nt2,Café 1,yes\nt2,t3,yes\nt2,u1,no\nu1,u2,yes\n",
        "image1,image2,label\nt2,Café 1,1\nt2,t3,1\nt2,u1,0\nu1,u2,1\n",
        "query;photo;is match\nt2;Café 1;1,0\nt2;t3;1,0\nt2;u1;0,0\nu1;u2;1,0\n",
        "t2,Café 1,1\nt2,t3,1\nt2,u1,0\nu1,u2,1\n",
    ],
)
def test_queries_with_their_positives(read, text):
    truth, left_out = read(text)
    assert (truth.format, truth.groups, left_out) == ("pairs", [], {})
    assert asked(truth) == [(2, {1, 3}, {2}), (4, {5}, {4})]


def test_a_query_counts_only_if_listed_and_junk_never(read):
    truth, _ = read("query,positive,junk\nt2,t2,u1\nt2,t3,\n")
    assert asked(truth) == [(2, {2, 3}, {4})]


def test_what_is_left_out_is_reported(read):
    files = {"a/1.jpg": 1, "b/1.jpg": 2, "a/2.jpg": 3, "b/2.jpg": 3, "a/3.jpg": 4, "4.jpg": None, "5.jpg": 5}
    truth, left_out = read("gone.jpg,z\n1.jpg,x\n2.jpg,x\n3.jpg,x\nb/3.jpg,x\n4.jpg,x\n5.jpg,\n,y\n", files)
    assert [group for group in truth.groups if group] == [{3, 4}]
    assert left_out == {
        "gone.jpg": "matches no photo",
        "1.jpg": "matches 2 photos, such as /pics/a/1.jpg and /pics/b/1.jpg; give more of its path",
        "b/3.jpg": "matches no photo",
        "4.jpg": "was skipped by `index`: empty file",
        "5.jpg": "has no label in line 7",
        "y": "labels no photo in line 8",
    }
    assert "not UTF-8" in "".join(read(lines().encode("cp1252"))[1].values())


def test_missing_photos_hide_in_no_header_and_no_column(read):
    assert list(read("gone.jpg,landmark\nt2.jpg,landmark\nt3.jpg,landmark\n")[1]) == ["gone.jpg"]
    for header in ("", "query,positive1,positive2\n"):
        assert list(read(header + "t2.jpg,t3.jpg,gone.jpg\nu1.jpg,u2.png\n")[1]) == ["gone.jpg"]


def test_a_long_file_of_which_few_rows_matter(read):
    rows = [f"other{n}.jpg,z\n" for n in range(9000)]
    rows[4001:4003] = "t2.jpg,x\n", "t3.jpg,x\n"
    truth, left_out = read("".join(rows))
    assert {2, 3} in truth.groups and len(left_out) == 8998
    truth, _ = read("u1.jpg,u2.png\n" + "t2.jpg,t3.jpg,stray.jpg\n" + "u1.jpg,u2.png\n" * 5000)
    assert asked(truth) == [(4, {5}, {4}), (2, {3, 6}, {2})]


def test_the_exact_spelling_decides_between_look_alikes():
    names = names_of(["A.jpg", "a.jpg", "b.jpg", "b.png", "b.jpg.png"])
    assert [names.photo(name) for name in ("A.jpg", "a", "B.JPG", "b", "A.JPG")] == [1, 2, 3, None, None]


def test_a_folder_that_was_not_indexed_is_not_taken_for_one_that_was():
    names = names_of(["1.jpg", "2.jpg"], root="/data/train")
    typed = ["D:/test/1.jpg", "D:/train/1.jpg", "D:/moved/2.jpg", "2.jpg"]
    assert list(map(names.photo, typed)) == [1, 1, 2, 2] and names.retract_guesses()
    assert list(map(names.photo, typed)) == [None, 1, 2, 2]


def test_numbers_as_labels_beside_numbered_photos(read):
    files = [f"{n}.jpg" for n in range(1, 5)]
    assert read("1.jpg,1\n2.jpg,1\n3.jpg,2\n4.jpg,2\n", files)[0].groups == [{1, 2}, {3, 4}]
    assert read("id,label\n1,1\n2,1\n3,2\n4,2\n", files)[0].groups == [{1, 2}, {3, 4}]
    with pytest.raises(InputError, match="labels or photos"):
        read("1,1\n2,1\n3,2\n4,2\n", files)


def test_columns_are_chosen_where_two_could_be_meant(read):
    text = lines("{0},{1},same", "photo,wall,year\n")
    with pytest.raises(InputError, match=r"2 \('wall'\), 3 \('year'\); choose with --columns"):
        read(text)
    assert read(text, columns=["Photo", "wall"])[0].groups == GROUPS
    assert read(text, columns=["1", "3"])[0].groups == [{1, 2, 3, 4, 5}]
    with pytest.raises(InputError, match="no one column is 'tower'"):
        read(text, columns=["photo", "tower"])


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "no cell names a photo"),
        ("photo,label\nx.jpg,1\n", "t.csv", "such as 'x.jpg' in line 2"),
        ("t2.jpg\nt3.jpg\n", "t.csv", "no labels"),
        ('t2.jpg,a\nt3.jpg,"a\nu1.jpg,b\n', "t.csv", "line 2 opens a quote"),
        ("query,photo,label\nt2,t3,1\nt2,u1,0\nt2,u2,maybe\n", "t.csv", "line 4 judges its pair as 'maybe'"),
        ("query,photo,relevance\nt2,t3,3\nt2,u1,2\n", "t.csv", "line 2 judges its pair as '3'"),
        ("query,photo,gt\nt2,t3,1\nt2,u1,0\n", "t.csv", "may judge the pairs"),
        (lines().encode("utf-16"), "t.csv", "CSV UTF-8"),
        ('[{"image": "t2", "positive": []}]', "t.json", r"\[0\]\['positives'\]"),
        ('{"a": "t2"}', "t.json", r"\['a'\]: Input should be a valid array"),
        (b'["\xe9', "t.json", "t.json"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name=name)


def test_json_is_followed_to_the_letter(read):
    queries = [
        {"image": "pics/a/t2.jpg", "box": [1, 2, 30, 40.5], "positives": ["t3.jpg", "u1"], "ignore": ["u1"]},
        {"image": "u1.jpg", "positives": ["gone.jpg"]},
    ]
    truth, left_out = read(json.dumps(queries), name="q.JSON")
    assert asked(truth) == [(2, {3}, {4})] and truth.questions[0].box == (1, 2, 30, 40.5)
    assert list(left_out) == ["gone.jpg", "u1.jpg"]
    truth, _ = read(json.dumps({"x": ["t2", "t3"], "y": ["t3", "u1"], "z": ["u2"]}), name="groups.json")
    assert asked(truth) == [(2, {3}, {2}), (3, {2, 4}, {3}), (4, {3}, {4})]


def test_oxfords_files(tmp_path):
    texts = {
        "a_1_query": "oxc1_t2 1.5 2 30.25 4e1\r\n",
        "a_1_good": "t2\r\nt3\r\n\r\n",
        "a_1_ok": "Café 1",
        "a_1_junk": "stray\n",
        "a_2_query": "Café 1 0 0 9 9",
        "a_2_good": "t3\n",
        "b_1_query": "u1\n",
        "b_1_good": "u1\nu2\n",
        "._b_1_query": "\0",
    }
    for stem, text in texts.items():
        (tmp_path / f"{stem}.txt").write_bytes(text.encode())
    truth = read_truth(tmp_path, names_of(), None, None)
    assert asked(truth) == [(2, {1, 2, 3}, {6}), (1, {3}, set()), (4, {4, 5}, set())]
    assert [q.box for q in truth.questions] == [(1.5, 2, 30.25, 40), (0, 0, 9, 9), None]
    assert (truth.format, truth.groups) == ("oxford", GROUPS)
    (tmp_path / "a_2_query.txt").write_text("t2 1 2 3")
    with pytest.raises(InputError, match=r"a_2_query\.txt must hold one line"):
        read_truth(tmp_path, names_of(), None, None)
    (tmp_path / "a_1_good.txt").unlink()
    with pytest.raises(NotFoundError, match=r"a_1_good\.txt"):
        read_truth(tmp_path, names_of(), None, None)


def test_the_namings():
    files = ["100001.jpg", "100000.jpg", "100102.jpg", "100103.jpg", "100200.jpg", "other.jpg"]
    assert asked(read_naming("holidays", names_of(files))) == [(2, {1}, {2}), (3, {4}, {3})]
    truth = read_naming("ukbench", names_of([f"ukbench{n:05}.jpg" for n in range(2, 8)]))
    assert truth.groups == [{1, 2}, {3, 4, 5, 6}] and len(truth.questions) == 6
    with pytest.raises(InputError, match=r"such as ukbench00000\.jpg"):
        read_naming("ukbench", names_of(files))
