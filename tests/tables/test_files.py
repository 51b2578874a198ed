"""Files as people save them: the right table, or a message whose remedy gives the right table."""

import csv
import gzip
import re
from itertools import combinations, product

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
    "separators that only the header has": HEADER + ",,\n" + BODY,
    "separators on some lines": PLAIN.replace("\ns5", ",,\ns5"),
    "spaces": text(sep=" "),
}


@pytest.mark.parametrize("case", SAME)
def test_the_same_table_with_no_setting_changed(read, case):
    assert_same(read(SAME[case]))


REMEDIED = {
    "title": ("My study\n\n" + PLAIN, "skiprows=2", {"skiprows": 2}),
    "title in a sheet": ("My study" + EMPTY + PLAIN, "skiprows=", {"skiprows": 1}),
    "decimal commas": (text(sep=";", decimal=","), "decimal=','", {"decimal": ","}),
    "quoted decimal commas": (text(decimal=","), "decimal=','", {"decimal": ","}),
    "UTF-16": (PLAIN.encode("utf-16"), "encoding='utf-16'", {"encoding": "utf-16"}),
    "bars": (text(sep="|"), "sep=", {"sep": "|"}),
    "comments": (f"# A, B\n{HEADER}\n# C\n{BODY}# D", "comment='#'", {"comment": "#"}),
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
    r"\['s6'\] repeat": PLAIN.replace("s7,", "s6,"),
    r"\['g1'\] repeat": PLAIN.replace("g2", "g1"),
    "Line 9 has no ID": PLAIN.replace("s7,", ","),
    "column 3 has no name": PLAIN.replace("g2", ""),
    "Line 32 has 3 cell": PLAIN + "s30,1,2",
    "Line 32 has 10 cell": PLAIN + "s30" + ",1" * 9,
    "'a' of 'z' is '<0.1'": "id,a\nx,1.5\ny,2.5\nz,<0.1\n",
    "Line 2 has a stray": 'id,site,arm\ns0,",a\ns1,",b\ns2,c,d,,,\n',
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


def test_a_path_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    (tmp_path / "table.csv").write_text(PLAIN)
    TABLE.to_excel(tmp_path / "table.xlsx")
    assert_same(ec.read_table("~/table.csv"))
    assert_same(ec.read_table("~/table.xlsx"))


@pytest.mark.parametrize("sep", [" ", "\t"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_NONNUMERIC, csv.QUOTE_MINIMAL])
def test_r_s_write_table_at_any_number_of_rows(read, sep, quoting):
    for n in [*range(1, 13), 30]:
        table = TABLE[:n].assign(site="St Ann, west")
        assert_same(read(text(table, sep=sep, index_label=False, quoting=quoting)), table)


def test_a_workbook_s_numbers_have_no_notation_but_its_text_has(tmp_path):
    table = pd.DataFrame({"a": [5.25, 1.024, 3], "b": [0.5, "1.024,5", "2,5"]}, ["x", "y", "z"])
    table.to_excel(path := tmp_path / "book.xlsx")
    expected = table.assign(b=[0.5, 1024.5, 2.5])
    assert_same(ec.read_table(path, decimal=",", thousands="."), expected)


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        ("5.25", {"decimal": ",", "thousands": "."}),
        ("1,5", {"thousands": ","}),
        ("0,125", {"thousands": ","}),
    ],
)
def test_a_mark_that_groups_no_thousands_is_not_deleted(read, cell, options):
    with pytest.raises(ValueError, match=f"'a' of 'y' is '{cell}'"):
        read(f"id;a\nx;1\ny;{cell}\nz;3\n", **options)


@pytest.mark.parametrize("sep", ",\t")
@pytest.mark.parametrize("mark", ['"', '"big'])
def test_stray_quotes_lose_no_row_wherever_they_stand(read, sep, mark):
    places = list(product(range(1, 4), range(3)))
    for chosen in [*combinations(places, 1), *combinations(places, 2)]:
        rows = [["id", "site", "arm"], *([f"s{i}", "a", "b"] for i in range(3))]
        for row, column in chosen:
            rows[row][column] = mark
        with pytest.raises(ValueError, match=f"Line {chosen[0][0] + 1} has"):
            read("".join(sep.join(row) + "\n" for row in rows))


def test_proper_quotes_may_hold_line_breaks_and_inches(read):
    table = TABLE.rename(columns={"g0": "mass\n(kg)"}).assign(note=['5" pot', "wet,\ncold"] * 15)
    assert_same(read(text(table)), table)


@pytest.mark.parametrize("name", ["table.csv", "table.xlsx"])
@pytest.mark.parametrize("transpose", [False, True])
def test_codes_and_the_label_na_survive(tmp_path, name, transpose):
    table = TABLE.mask(TABLE > 12).assign(batch=["01", "1"] * 15, site=["NA", "EU", np.nan] * 10)
    saved = table.T if transpose else table
    (saved.to_csv if name.endswith("csv") else saved.to_excel)(tmp_path / name)
    assert_same(ec.read_table(tmp_path / name, transpose=transpose), table)


def test_codes_survive_in_front_of_the_ids(read):
    assert read("lot,id\n01,007\n1,7\n", ids="id")["lot"].to_dict() == {"007": "01", "7": "1"}
    assert read("lot,id\n01,a\n1,b\n", ids="id")["lot"].tolist() == ["01", "1"]


def test_na_among_numbers_is_a_gap_and_among_labels_on_request(read):
    table = TABLE.mask(TABLE > 12).assign(site=["EU", np.nan] * 15)
    content = text(table, na_rep="NA")
    assert_same(read(content), table.fillna({"site": "NA"}))
    assert_same(read(content, na_values="NA"), table)
    assert_same(read(content, na_values={"site": ["NA"]}), table)


def test_a_number_may_mark_gaps(read):
    gappy = TABLE.mask(TABLE > 12)
    assert_same(read(text(gappy.fillna(-999)), na_values=[-999]), gappy)


def test_integers_and_truths_keep_their_type(read):
    table = TABLE.assign(batch=[1, 2] * 15)
    assert_same(read(text(table.astype(object).T), transpose=True), table)
    assert_same(read(text(table) + "Mean" + ",1.5" * 9, drop="Mean"), table)
    table = table.assign(ill=[True, False] * 15)
    assert_same(read(text(table).replace("True", "TRUE"), decimal="."), table)


def test_a_sample_sheet_may_leave_a_sample_blank(read):
    sheet = read("id,site,age\ns0,a,30\ns1,,\ns2,b,40\n")
    assert sheet.isna().all(axis=1).to_dict() == {"s0": False, "s1": True, "s2": False}


def test_spaces_in_every_line_do_not_make_the_separator(read):
    table = TABLE.add_prefix("gene ").add_prefix("mouse ", axis=0)
    assert_same(read(text(table) + "By Ann\n", drop="By Ann"), table)


def test_a_comment_is_a_whole_line(read):
    table = TABLE.rename(index={"s3": "mouse #3"})
    assert_same(read("# My study\n" + text(table), comment="#"), table)


def test_a_geo_series_matrix_takes_one_message(read):
    table = TABLE.set_axis([str(7892501 + j) for j in range(8)], axis=1).assign(blank=np.nan)
    series = '!Series_title\t"A 5" tumour, and; more"\n\n'
    samples = ("!Sample_title" + '\t"liver"' * 30 + "\n") * 60
    matrix = text(table.T, sep="\t", index_label="ID_REF", na_rep="null")
    content = f"{series}{samples}!series_matrix_table_begin\n{matrix}!series_matrix_table_end\n"
    with pytest.raises(ValueError, match="comment='!' and transpose=True"):
        read(content)
    assert_same(read(content, comment="!", transpose=True), table)


@pytest.mark.parametrize("options", [{}, {"transpose": True}, {"comment": "#"}])
@pytest.mark.parametrize(("chromosome", "start"), [(1, 11869), ("chr1;chr1", "11869;12613")])
def test_feature_counts_takes_one_message(read, options, chromosome, start):
    about = {"Chr": chromosome, "Start": start, "End": start, "Strand": "+", "Length": 1735}
    genes = pd.DataFrame(about | {"gene_name": "TP53"}, COUNTS.columns)
    content = '# Program:featureCounts v2.0.3; Command:"featureCounts" "-a" "genes.gtf"\n'
    content += text(genes.join(COUNTS.T), sep="\t", index_label="Geneid")
    with pytest.raises(ValueError, match=re.escape(f"transpose=True with drop={list(genes)}")):
        read(content, **options)
    assert_same(read(content, **options | {"transpose": True, "drop": list(genes)}), COUNTS)


def test_annotations_of_genes_do_not_become_samples(read):
    content = text(COUNTS.T.assign(symbol="TP53", gene_length=1735))
    with pytest.raises(ValueError, match=r"drop=\['symbol', 'gene_length'\]"):
        read(content, transpose=True)


def mixed_units(seed):
    """Return a table of a few measurements, whose sizes and precisions differ."""
    rng = np.random.default_rng(seed)
    n, d = rng.integers(8, 60), rng.integers(4, 12)
    sizes, spreads = 10 ** rng.uniform(0, 3, d), 10 ** rng.uniform(-2.3, -1.3, d)
    table = pd.DataFrame(sizes * rng.lognormal(0, spreads, (n, d)))
    table = table.round(dict(enumerate(rng.integers(1, 4, d).tolist())))
    return table.add_prefix("g").add_prefix("s", axis=0)


def test_mixed_units_are_not_taken_for_totals(read):
    for table in map(mixed_units, range(300)):
        assert_same(read(text(table)), table)


def test_a_respondent_who_ticks_mostly_1_is_no_deviation(read):
    answers = pd.DataFrame(np.random.default_rng(0).binomial(4, 0.55, (40, 30)) + 1)
    answers.loc[40] = [2] + [1] * 29
    answers = answers.add_prefix("q").add_prefix("s", axis=0)
    assert_same(read(text(answers)), answers)


@pytest.mark.parametrize("summary", ["sum", "mean"])
def test_summaries_of_mixed_units_are_found_under_any_name(read, summary):
    for table in map(mixed_units, range(10)):
        table.loc["x"] = table.agg(summary).round(3)
        with pytest.raises(ValueError, match=r"drop=\['x'\]"):
            read(text(table))
