"""A table of any layout gives the groups of the plain one, or a message that says what to change."""

import pytest
import truths
from truths import asked

from photolode.core.errors import InputError

read = truths.read  # a fixture

FILES = [f"{name}.jpg" for name in ("t1", "t2", "t3", "b1", "b2", "c1", "c2", "stray")]
PLAIN = [{1, 2, 3}, {4, 5}, {6, 7}]
SHARED = [{1, 2, 3}, {3, 4, 5}, {6, 7}]  # t3 also shows the bridge


def table(text):
    """A slash with spaces ends a line, and t1 stands for t1.jpg."""
    for file in FILES:
        text = text.replace(file[:-4], file)
    return text.replace(" / ", "\n") + "\n"


def ticks(yes, no, header="photo,Tower,Bridge,Castle / ", row="{0},{1},{2},{3}", groups=PLAIN):
    marks = [[yes if n in group else no for group in groups] for n in range(1, 8)]
    return header + " / ".join(row.format(FILES[n][:-4], *own, n) for n, own in enumerate(marks))


def labels(third, tower="Tower", bridge="Bridge", header="photo,label / "):
    return f"{header}t1,{tower} / t2,{tower} / t3,{third} / b1,{bridge} / b2,{bridge} / c1,Castle / c2,Castle"


ONE_EACH = {
    "columns": "Tower,Bridge,Castle / t1,b1,c1 / t2,b2,c2 / t3,,",
    "ragged columns": "Bridge;Castle;Tower / b1;c1;t1 / b2;c2;t2 / ;;t3",
    "short lines": "Tower,Bridge,Castle / t1,b1,c1 / t2,b2,c2 / t3",
    "columns with gaps": "Tower,Bridge,Castle / t1,-,c1 / t2,b1,NA / ,b2, / t3,,c2",
    "columns with an index": ",Tower,Bridge,Castle / 0,t1,b1,c1 / 1,t2,b2,c2 / 2,t3,,",
    "columns with a title and totals": "Trip,2019 / Tower,Bridge,Castle / t1,b1,c1 / t2,b2,c2 / t3 / 3,2,2",
    "columns with a remark": "Tower,Bridge,Castle,notes / t1,b1,c1,ok / t2,b2,c2,ok / t3",
    "columns called as headers are": "Landmark 1,Scene,Group / t1,b1,c1 / t2,b2,c2 / t3",
    "numbered columns": "1,2,3 / t1,b1,c1 / t2,b2,c2 / t3",
    "columns with commas": '"Keble, Oxford",Oxford,Keble / t1,b1,c1 / t2,b2,c2 / t3',
    "columns of lists": 'Tower,Bridge,Castle / "t1, t2",b1;b2,c1 / t3,,c2',
    "two columns for one": "Tower,tower,Bridge,Castle / t1,t3,b1,c1 / t2,,b2,c2",
    "rows": "Tower,t1,t2,t3 / Bridge,b1,b2 / Castle,c1,c2,",
    "rows with a header": "landmark,photo 1,photo 2,photo 3 / Tower,t1,t2,t3 / Bridge,b1,b2, / Castle,c1,c2,",
    "rows past their header": "label,photos / Tower,t1,t2,t3 / Bridge,b1,b2 / Castle,c1,c2",
    "rows with counts": "no,site,n,front,side,back / 1,T,3,t1,t2,t3 / 2,B,2,b1,,b2 / 3,C,2,c1,c2",
    "rows that go on": "Tower,t1,t2 / Tower,t3 / Bridge,b1,b2 / Castle,c1,c2",
    "labelled pairs": "image1,image2,landmark / t1,t2,Tower / t2,t3,Tower / b1,b2,Bridge / c1,c2,Castle",
    "lists": "Tower;t1,t2,t3 / Bridge;b1,b2 / Castle;c1,c2",
    "mixed lists": 'label,photos / Tower,"t1, t2 and t3" / Bridge,b1 + b2; / Castle,"c1\nc2"',
    "merged cells": "landmark,photo / Tower,t1 / ,t2 / ,t3 / Bridge,b1 / ,b2 / Castle,c1 / ,c2",
    "labels above their photos": "label,photo / T, / ,t1 / ,t2 / ,t3 / B / ,b1 / ,b2 / C / ,c1 / ,c2",
    "0 and 1": ticks(1, 0),
    "crosses": ticks("x", ""),
    "check marks": ticks("✓", "-", ",Tower,Bridge,Castle / "),
    "truth values": ticks("TRUE", "FALSE"),
    "decimals": ticks("1.0", "0.0", "photo,label_a,label_b,label_c / "),
    "ticks and no header": ticks(1, 0, ""),
    "ticks among others": ticks("yes", "no", "n,A,B,C,file,total / ", "{4},{1},{2},{3},{0},1")
    + " / ,3,2,2,,7",
    "ticks with remarks": ticks(1, 0, "photo,A,B,C,Remark / ", "{0},{1},{2},{3},seen"),
    "dates as labels": labels("01/02/2020", "01/02/2020", "02/03/2020"),
    "ticks on their side": ",t1,t2,t3,b1,b2,c1,c2 / Tower,x,x,x / Bridge,,,,x,x / Castle,,,,,,x,x",
    "labels on their side": "photo,t1,t2,t3,b1,b2,c1,c2 / label,T,T,T,B,B,C,C",
    "commas in labels": labels('"Keble, Oxford"', '"Keble, Oxford"', '"All Souls, Oxford"'),
    "unquoted commas": labels("Keble, Oxford", "Keble, Oxford", "All Souls, Oxford"),
    "signs in labels": labels("V&A; east", "V&A; east", "Rock and Roll/2"),
    "a remark without a heading": labels("Tower,dark"),
    **{
        f"side by side under {header}": f"{header} / t1,T,b2,B / t2,T,c1,C / t3,T,c2,C / b1,B,,"
        for header in ("photo,label,photo,label", "Trip / File 1,Class 1,File 2,Class 2")
    },
    "side by side and apart": "n,label,photo,,label,photo,,label,photo / "
    "1,T,t1,,B,b1,,C,c1 / 2,T,t2,,B,b2,,C,c2 / 3,T,t3",
    "columns of which one is called as a role": "Bridge,Anchor,Tower / b1,c1,t1 / b2,c2,t2 / ,,t3",
    **{
        f"ditto as {mark}": "photo,label / t1,T / t2,~ / t3,~ / b1,B / b2,~ / c1,C / c2,~".replace("~", mark)
        for mark in ('""""', "〃", "''", '-"-', "”", "same as above")
    },
    "conjunctions in labels": labels("Trick or Treat", "Trick or Treat", "東京、橋"),
}
TWO_FOR_ONE = {
    **{
        f"between them {sign!r}": labels(f'"Tower{sign}bridge"')
        for sign in (";", "; ", "|", ",", ", ", "/", " + ", " & ", " and ", "\n", "、", "，", "；")
    },
    "a list": labels("\"['Tower', 'Bridge']\"", "['Tower']", '"[""Bridge""]"', "photo,labels / "),
    "a set": labels('"{Tower,Bridge}"'),
    "sets only": labels('"{Tower,""Old Bridge""}"', "{Tower}", '"{""Old Bridge""}"'),
    "unquoted": labels("Tower,Bridge"),
    "unquoted and no header": labels("Tower,Bridge", header=""),
    "a second column": labels("Tower,Bridge", header="photo,label 1,label 2 / "),
    "a column called second": labels("Tower,Bridge", header="photo,landmark,second landmark / "),
    "labels with commas": labels('"Keble, Oxford; Bridge"', '"Keble, Oxford"'),
    "numbers": labels("1;2", "1", "2"),
    "ticks": ticks(1, 0, groups=SHARED),
    "columns": "Tower,Bridge,Castle / t1,b1,c1 / t2,b2,c2 / t3,t3,",
}


@pytest.mark.parametrize("bare", [False, True], ids=["names", "no extensions"])
@pytest.mark.parametrize(
    ("text", "groups"),
    [pytest.param(text, PLAIN, id=form) for form, text in ONE_EACH.items()]
    + [pytest.param(text, SHARED, id=f"two labels, {form}") for form, text in TWO_FOR_ONE.items()],
)
def test_every_layout_gives_the_same_groups(read, text, groups, bare):
    truth, left_out = read(table(text).replace(".jpg", "" if bare else ".jpg"), FILES)
    assert (truth.format, sorted(truth.groups, key=min), left_out) == ("labels", groups, {})


@pytest.mark.parametrize(
    ("text", "message", "fixed"),
    [
        (
            labels('"Christ Church, Oxford"', "Christ Church"),
            "line 4 has 'Christ Church, Oxford', which may be one label or 2; write 'Christ Church - Ox",
            ("Church, ", "Church - "),
        ),
        (labels("Tower Bridge"), "line 4 has 'Tower Bridge', which may be one", ("r B", "r - B")),
        *(
            (
                labels(f'"{both}"'),
                "line 4 has .* one label or 2; write 'Tower - Bridge'",
                (both, "Tower - Bridge"),
            )
            for both in (
                "Tower or Bridge",
                "Tower und Bridge",
                "Tower and/or Bridge",
                "(Tower, Bridge)",
                "Tower\\Bridge",
                "Tower和Bridge",
            )
        ),
        (labels("Tower or Wall"), "line 4 has 'Tower or Wall', which may", (" or ", " - ")),
        (labels("Old Mill Tower", bridge="Old Mill"), "write 'Old Mill - Tower'", ("l T", "l - T")),
        (labels("ditto"), "line 4 has 'ditto', which may stand for a label above", ("ditto", "ditto 1")),
        ("photo,label / t1,〃 / t2,T", "line 2 has '〃', which may stand for", ("〃", "T")),
        ('photo,label / t1,T / t2," / t3," / b1,B', "line 3 has a lone '\"'", ('"', "T")),
        ('label,photo / T,t1 / ",t2 / ",t3 / B,b1', "line 3 has a lone '\"'", ('"', "T")),
        (
            "T,t1,B,b1 / T,t2,B,b2",
            "line 1 has 'B', which may be the label of 'b1.jpg'",
            ("T,t1", "label,photo,label,photo\nT,t1"),
        ),
        (
            "photo,label,file,class / t1,T,b1,B / t2,T,b2,B",
            "line 2 has 'B', which may be the label",
            ("file,class", "photo,label"),
        ),
        *(
            (
                f"{first},{rest} / t1,b1,c1 / t2,b2,c2",
                f"line 1 has '{first}', .* write 'label: {first}'",
                (first, f"label: {first}"),
            )
            for first, rest in (("Anchor", "Bridge,Castle"), ("Tower", "Path,Castle"))
        ),
        ("Anchor,Bridge / t1,b1 / t2,b2", "line 1 has 'Anchor', 'Bridge'", ("Anchor", "label: Anchor")),
        *(
            (f"t1,b1,c1 / t2,b2,c2{more}", "line 1 has 't1.jpg', .* and no header", ("t1", "T,B,C\nt1"))
            for more in ("", " / t3", " / t3,t3")
        ),
        (labels("UK|Tower", "UK|Tower", "UK|Bridge"), r"line 2 has 'UK\|Tower', which may", ("|", " - ")),
        (labels('"A, B"', '"A, B"', '"B, C"'), "line 2 has 'A, B', which may", (", ", " - ")),
        (
            labels("Tower,Wall").replace("b1,Bridge", "b1,Bridge,Wall"),
            "line 4 has 'Wall' after",
            ("label", "label,label2"),
        ),
        (
            "Tower,Bridge / t1,b1 / t2,b2",
            "line 1 has 'Tower', 'Bridge', which may be",
            ("Tower", "label: Tower"),
        ),
        (
            "Tower,Bridge,, / t1,b1,c1 / t2,b2,c2",
            "line 2 has 'c1.jpg' in column 3, which has no",
            (",,", ",C"),
        ),
        ("b1,c1,t1 / b2,c2,t2 / ,,t3", "line 3 has 't3.jpg' but nothing before it", ("b1", "B,C,T\nb1")),
        ("A,B,C / t1,b1,c1 / D,E,F / t2,b2,c2", "line 3 has 'D' and no photo", ("D,E,F\n", "")),
        (ticks("x", "").replace("t2,x", "t2,?"), r"line 3 has '\?' under 'Tower'; write x or 1", ("?", "x")),
        ("photo,Tower / t1,1 / t2,1 / b1,0 / c1,0", "line 4 has '0' under 'Tower'", (",0", ",")),
    ],
)
def test_what_is_ambiguous_is_named_and_its_fix_works(read, text, message, fixed):
    with pytest.raises(InputError, match=message):
        read(table(text), FILES)
    truth, _ = read(table(text).replace(*fixed), FILES)
    assert truth.format == "labels" and any({1, 2} <= group for group in truth.groups)


def test_two_columns_are_landmarks_if_ragged_and_pairs_if_a_query_recurs(read):
    assert read(table("Tower,Bridge / t1,b1 / t2,b2 / t3,"), FILES)[0].groups == PLAIN[:2]
    for header in ("left,right", "Bild A,Bild B"):
        truth, _ = read(table(f"{header} / t1,t2 / t1,t3 / b1,b2"), FILES)
        assert asked(truth) == [(1, {2, 3}, {1}), (4, {5}, {4})]


@pytest.mark.parametrize(
    ("text", "positives"),
    [
        ("t1,b1 / t2,b2", {1: {4}, 2: {5}}),
        ("t1,t2,t3 / b1,b2,c1", {1: {2, 3}, 4: {5, 6}}),
        ("t1,b1 / t2,b2,c2", {1: {4}, 2: {5, 7}}),
        ("t1,b1,c1 / t1,b2,c2", {1: {4, 5, 6, 7}}),
        ("t1,b1,c1 / b1,c1,t1", {1: {4, 6}, 4: {1, 6}}),
        ("query,positive / t1,b1,c1 / t2,b2,c2", {1: {4, 6}, 2: {5, 7}}),
        ("anchor,positive,negative / t1,t2,c1 / b1,b2,c2", {1: {2}, 4: {5}}),
        ("query,positive,query,positive / t1,t2,b1,b2 / t1,t3", {1: {2, 3}, 4: {5}}),
        ("query,positive / t1,t2 / 〃,t3 / b1,b2", {1: {2, 3}, 4: {5}}),
    ],
)
def test_rows_that_show_themselves_to_be_queries(read, text, positives):
    truth, left_out = read(table(text), FILES)
    assert ({query: own for query, own, _ in asked(truth)}, left_out) == (positives, {})


def test_photos_ticked_against_photos_are_refused(read):
    with pytest.raises(InputError, match=r"line 1 has the photo 't1\.jpg' above ticks; list such pairs"):
        read(table("query,t1,t2,b1 / t1,0,1,0 / t2,1,0,0 / b2,0,0,1"), FILES)


def test_missing_and_unticked_photos_are_reported(read):
    truth, left_out = read(table("Tower,Bridge,Lost / t1,b1,gone.jpg / t2,b2 / t3,away.jpg"), FILES)
    assert truth.groups[:2] == PLAIN[:2] and set(left_out) == {"gone.jpg", "away.jpg"}
    truth, left_out = read(table(ticks(1, 0) + " / stray,0,0,0 / gone.jpg,1,0,0"), FILES)
    assert truth.groups == PLAIN
    assert left_out == {"stray.jpg": "has no label in line 9", "gone.jpg": "matches no photo"}
