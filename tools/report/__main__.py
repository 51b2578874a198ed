from tools import ROOT, report
from tools.notebooks import FOLDER, command_line
from tools.report.book import build

build(command_line(report.__doc__).parse_args().notebooks, FOLDER, ROOT / "report")
