"""Files as people save them: the right table, or a message whose remedy gives the right table."""

import gzip

import numpy as np
import pandas as pd
import pytest

import entclust as ec

VALUES = ec.make_sparse_mixture(30, 8, 4, 5.0, random_state=0)[0]
TABLE = pd.DataFrame(VALUES + 10).round(2).add_prefix("g").add_prefix("s", axis=0).rename_axis("id")
COUNTS = (100 * TABLE).round().astype(int)


def text(table=TABLE, **options):
    return table.to_csv(**{"lineterminator": "\n", "index_label": "id"} | options)


def ending_in(**rows):
    return text(pd.concat([TABLE, TABLE.agg(list(rows.values())).round(2).set_axis(list(rows))]))


PLAIN, EMPTY = text(), "," * 8 + "\n"
HEADER, BODY = PLAIN.split("\n", 1)


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return ec.read_table(tmp_path / name, **options)

    return read


def assert_same(found, expected=TABLE):
    pd.testing.assert_frame_equal(found, expected, check_names=False)


SAME = {
    "commas": PLAIN,
    "semicolons": text(sep=";"),
    "tabs": text(sep="\t"),
    "BOM and CRLF": "\ufeff" + text(lineterminator="\r\n"),
    "quoted": text(quoting=1),
    "padded": PLAIN.replace(",", " , "),
    "empty rows and columns": f"{EMPTY}{HEADER}\n{EMPTY}\n{BODY}{EMPTY}".replace(",", ",,"),
    "separators that the header lacks": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "R's write.table": text(sep="\t", index_label=False),
}


@pytest.mark.parametrize("case", SAME)
def test_the_same_table_with_no_setting_changed(read, case):
    assert_same(read(SAME[case]))


REMEDIED = {
    "title": ("My study\n\n" + PLAIN, "skiprows=2", {"skiprows": 2}),
    "title in a sheet": ("My study" + EMPTY + PLAIN, "skiprows=1", {"skiprows": 1}),
    "decimal commas": (text(sep=";", decimal=","), "decimal=','", {"decimal": ","}),
    "quoted decimal commas": (text(decimal=","), "decimal=','", {"decimal": ","}),
    "UTF-16": (PLAIN.encode("utf-16"), "encoding='utf-16'", {"encoding": "utf-16"}),
    "bars": (text(sep="|"), "sep=", {"sep": "|"}),
    "IDs last": (
        text(TABLE.assign(id=TABLE.index), index=False),
        "ids='the name of their column'",
        {"ids": "id"},
    ),
    "total": (ending_in(Total="sum"), r"drop=\['Total'\]", {"drop": ["Total"]}),
    "mean, SD": (ending_in(Mean="mean", SD="std"), r"=\['Mean', 'SD'\]", {"drop": ["Mean", "SD"]}),
    "by value": (ending_in(Moy="mean", Max="max"), r"=\['Moy', 'Max'\]", {"drop": ["Moy", "Max"]}),
    "by name": (ending_in(Median="median"), r"drop=\['Median'\]", {"drop": "Median"}),
    "column of totals": (text(TABLE.assign(n=TABLE.sum(axis=1))), r"drop=\['n'\]", {"drop": ["n"]}),
    "note": (PLAIN + "By Ann\n", r"drop=\['By Ann'\]", {"drop": ["By Ann"]}),
    "note in a sheet": (PLAIN + "By Ann" + EMPTY, r"drop=\['By Ann'\]", {"drop": ["By Ann"]}),
    "units": (f"{HEADER}\nunit{',mg' * 8}\n{BODY}", r"drop=\['unit'\]", {"drop": ["unit"]}),
}


@pytest.mark.parametrize("case", REMEDIED)
def test_an_ambiguous_file_names_the_remedy_and_the_remedy_works(read, case):
    content, message, remedy = REMEDIED[case]
    with pytest.raises(ValueError, match=message):
        read(content)
    assert_same(read(content, **remedy))


@pytest.mark.parametrize(
    ("table", "content", "option"),
    [
        (TABLE, BODY, "header"),
        (TABLE, text(index=False), "ids"),
        (COUNTS, text(COUNTS, index=False), "ids"),
    ],
    ids=["no header", "no IDs", "no IDs, and whole numbers"],
)
def test_data_are_not_taken_for_names(read, table, content, option):
    with pytest.raises(ValueError, match=f"{option}=False"):
        read(content)
    np.testing.assert_array_equal(read(content, **{option: False}), table)


REFUSED = {
    r"ID\(s\) occur more than once, such as \['s6'\]": PLAIN.replace("s7,", "s6,"),
    r"name\(s\) occur more than once, such as \['g1'\]": PLAIN.replace("g2", "g1"),
    "Line 9 has values but no ID": PLAIN.replace("s7,", ","),
    "Column 3 of the values has no name": PLAIN.replace("g2", ""),
    "Line 32 has 3 cell": PLAIN + "s30,1,2",
    "Line 32 has 10 cell": PLAIN + "s30" + ",1" * 9,
    "no rows": HEADER,
    "file has no rows": "",
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_broken_file_is_refused_at_its_place(read, message):
    with pytest.raises(ValueError, match=message):
        read(REFUSED[message])


def test_a_point_that_may_mark_thousands_is_not_guessed(read):
    content = text(COUNTS.map("{:,}".format), sep=";").replace(",", ".")
    with pytest.raises(ValueError, match=r"thousands='\.'"):
        read(content)
    assert_same(read(content, thousands=".", decimal=","), COUNTS)


def test_names_stay_text_and_gaps_and_labels_survive_transposing(read):
    table = TABLE.rename(index={"s0": "007", "s1": "NA"}, columns={"g0": "a, b; c", "g1": "MAX"})
    table = table.mask(table > 12).assign(batch=["x", "None"] * 15)
    assert_same(read(text(table)), table)
    assert_same(read(text(table.T, sep=";"), transpose=True), table)


def test_a_mark_for_gaps_is_named(read):
    content = text(gappy := TABLE.mask(TABLE > 12), na_rep="n.d.")
    with pytest.raises(ValueError, match=r"na_values=\['n.d.'\]"):
        read(content)
    assert_same(read(content, na_values=["n.d."]), gappy)


def test_a_typeset_minus_is_a_minus(read):
    assert_same(read(text(-TABLE).replace("-", "−")), -TABLE)


def test_keep_overrules_a_false_alarm(read):
    table = TABLE.rename(index={"s9": "SD"}).assign(batch=["1", "2", "2b"] * 10)
    assert_same(read(text(table), keep=["SD", "batch"]), table)


def test_real_tables_raise_no_false_alarm(read):
    for table in ec.load_pbmc()[0].iloc[:, :40], ec.load_khan()[0].iloc[:, :3]:
        np.testing.assert_allclose(read(text(table)), table)


def test_workbooks_and_compressed_files(read, tmp_path):
    assert_same(read(gzip.compress(PLAIN.encode()), "table.csv.gz"))
    TABLE.to_excel(path := tmp_path / "book.xlsx", startrow=2, startcol=1)
    assert_same(ec.read_table(path))
    with pd.ExcelWriter(path, mode="a") as book:
        COUNTS.to_excel(book, sheet_name="counts")
    with pytest.raises(ValueError, match="sheet="):
        ec.read_table(path)
    assert_same(ec.read_table(path, sheet="counts"), COUNTS)
