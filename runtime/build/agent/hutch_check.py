#!/usr/bin/env python3
"""Checks each item of hutch:agent by using it, with no network.

    hutch-check [ITEM...]

Prints "ok" or "FAILED" for each item, and exits with 1 unless all are ok.
"""

import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent

TIMEOUT = 600

# What every shell check starts with. They use no &&, since -e passes over a failure before one.
SHELL_PROLOGUE = r"""
    make_pdf() {
      python3 -c 'from reportlab.pdfgen.canvas import Canvas
    page = Canvas("in.pdf"); page.drawString(72, 720, "marker"); page.save()'
    }
    has_marker() { pdftotext "$1" - | grep marker; }
    serve() {
      echo marker >file
      exec 3< <(timeout 60 python3 -uc 'import http.server as h
    s = h.HTTPServer(("127.0.0.1", 0), h.SimpleHTTPRequestHandler)
    print(s.server_port); s.handle_request()')
      read -r port <&3
      url=http://127.0.0.1:$port/file
    }
    echo '<p>marker</p>' >in.html
"""

SHELL = {
    "python": """
        python3 -c 'import sys; assert sys.version_info[:2] == (3, 12), sys.version'
        [[ $(bash -lc 'python3 -V') == 'Python 3.12.'* ]]""",
    "pip": """
        echo 'from setuptools import setup; setup(name="p", py_modules=["p"])' >setup.py
        echo 'print("marker")' >p.py
        pip install --no-index --no-build-isolation --target out .
        python3 out/p.py | grep marker""",
    "uv": "uv venv --offline env; env/bin/python -V | grep 3.12",
    "node": "node -p process.version | grep '^v24\\.'",
    "npm": """
        echo '{"scripts": {"test": "echo marker >out"}}' >package.json
        npm test --no-update-notifier; grep marker out""",
    "dotnet": """
        dotnet --version | grep '^8\\.0\\.'
        dotnet new console -o app; dotnet run --project app | grep Hello""",
    "go": """
        go version | grep 'go1\\.26'
        echo 'package main; import "fmt"; func main() { fmt.Println(6 * 7) }' >main.go
        go run main.go | grep 42""",
    "rust-1.97": "rustc -V; [[ $(rustc -V) == 'rustc 1.97.'* ]]",
    "rust": """
        echo 'fn main() { println!("{}", 6 * 7); }' >main.rs; rustc main.rs; ./main | grep 42""",
    "cargo": "cargo new app; cd app; cargo run --offline | grep Hello",
    "git": "git init; git add in.html; git ls-files | grep in.html",
    "curl": "serve; curl --noproxy '*' -fs $url | grep marker",
    "wget": "serve; wget --no-proxy -qO- $url | grep marker",
    "jq": "echo '[40, 2]' | jq add | grep 42",
    "tmux": "tmux -S s new -d 'touch out; tmux wait -S done' \\; wait done; test -e out",
    "vim": "vim -es -c %s/marker/changed/ -c wq in.html; grep changed in.html",
    "zip": "zip out.zip in.html; python3 -m zipfile -l out.zip | grep in.html",
    "unzip": "python3 -m zipfile -c in.zip in.html; unzip -p in.zip | grep marker",
    "rsync": "rsync in.html out; grep marker out",
    "tree": "tree | grep in.html",
    "libreoffice": """
        pandoc in.html -o in.docx; echo marker >sheet.csv; pandoc in.html -o slides.pptx
        soffice --headless --convert-to pdf in.docx sheet.csv slides.pptx
        has_marker in.pdf; has_marker sheet.pdf; has_marker slides.pdf""",
    "pandoc": "echo '*a*' | pandoc | grep '<em>a</em>'",
    "qpdf": "make_pdf; qpdf --linearize in.pdf out.pdf; has_marker out.pdf",
    "poppler-utils": "make_pdf; has_marker in.pdf; pdftoppm -png in.pdf p; test -s p-1.png",
    "wkhtmltopdf": "wkhtmltopdf in.html out.pdf; has_marker out.pdf",
    # Tectonic downloads LaTeX on first use, so this gives it a format of one line.
    "tectonic": r"""
        mkdir bundle; printf '%064d' 0 >bundle/SHA256SUM
        echo '\catcode`\{=1 \catcode`\}=2 \dump' >bundle/tectonic-format-plain.tex
        echo '\shipout\hbox{\vrule width 9pt height 9pt}\end' >rule.tex
        tectonic --bundle bundle --format plain rule.tex; pdfinfo rule.pdf | grep 'Pages: *1'""",
    "ffmpeg": """
        ffmpeg -f lavfi -i testsrc=duration=1:size=64x64 out.mp4
        ffprobe -show_streams out.mp4 | grep codec_name=h264""",
    "tesseract": """
        make_pdf; pdftoppm -png -r 200 in.pdf p; tesseract p-1.png - -l eng | grep marker""",
    "chromium": """
        echo '<script>document.write(6 * 7 + "nd")</script>' >page.html
        chromium --headless --disable-gpu --disable-background-networking --dump-dom page.html |
          grep 42nd""",
    "fonts": """
        fc-match -f '%{family}' 'sans:charset=4e2d' | grep 'Noto Sans CJK'
        [[ $(fc-match -f '%{family}' 'Noto Serif') == 'Noto Serif' ]]""",
    "ipython": "ipython -c 'print(6 * 7)' | grep 42",
    "docx": """
        node -e 'const d = require("docx"), children = [new d.Paragraph("marker")];
          d.Packer.toBuffer(new d.Document({sections: [{children}]}))
            .then(bytes => fs.writeFileSync("out.docx", bytes))'
        pandoc out.docx | grep marker""",
    "pptxgenjs": """
        node -e 'const deck = new (require("pptxgenjs"))();
          deck.addSlide().addText("marker"); deck.writeFile({fileName: "out.pptx"})'
        unzip -p out.pptx ppt/slides/slide1.xml | grep marker""",
    "pdf-lib": """
        node -e 'require("pdf-lib").PDFDocument.create().then(async pdf => {
          pdf.addPage().drawText("marker"); fs.writeFileSync("out.pdf", await pdf.save()) })'
        has_marker out.pdf""",
    "pdftk": "make_pdf; pdftk in.pdf in.pdf cat output out.pdf; pdfinfo out.pdf | grep 's: *2$'",
    "md-to-pdf": "echo '# marker' | md-to-pdf >out.pdf; has_marker out.pdf",
    "mermaid-cli": "echo 'graph LR; marker --> b' >in.mmd; mmdc -i in.mmd -o out.svg; "
    "grep marker out.svg",
    "sharp": """
        node -e 'require("sharp")({create: {width: 8, height: 8, channels: 3, background: "red"}})
          .resize(4).toFile("out.png")'
        ffprobe -show_streams out.png | grep ^width=4""",
}

# What every Python check starts with.
PYTHON_PROLOGUE = """
    from pathlib import Path

    def pdf():
        from reportlab.pdfgen.canvas import Canvas
        page = Canvas("in.pdf")
        page.drawString(72, 720, "marker")
        page.save()
        return "in.pdf"

    def is_png(path):
        return Path(path).read_bytes().startswith(b"\\x89PNG")

    def zipped(path, name):
        from zipfile import ZipFile
        return ZipFile(path).read(name).decode()
"""

PYTHON = {
    "numpy": "import numpy; assert numpy.linalg.det(2 * numpy.eye(2)).round() == 4",
    "pandas": "import pandas; assert pandas.Series([40, 2]).sum() == 42",
    "scipy": "from scipy.integrate import quad; assert round(quad(lambda x: x, 0, 2)[0]) == 2",
    "scikit-learn": """
        from sklearn.linear_model import LinearRegression
        assert LinearRegression().fit([[1], [2]], [2, 4]).predict([[21]]).round() == 42""",
    "statsmodels": """
        import statsmodels.api as models
        assert models.OLS([2, 4, 6], [1, 2, 3]).fit().params[0].round() == 2""",
    "lightgbm": """
        import lightgbm, numpy
        x = numpy.arange(100.0).reshape(-1, 1)
        guess = lightgbm.train({"num_threads": 1}, lightgbm.Dataset(x, x[:, 0])).predict(x)
        assert guess[0] < 30 < guess[-1]""",
    "sympy": "import sympy; assert str(sympy.diff('x**2')) == '2*x'",
    "networkx": "import networkx; assert networkx.diameter(networkx.path_graph(5)) == 4",
    "matplotlib": """
        from matplotlib import pyplot
        pyplot.plot([1, 4, 9])
        pyplot.savefig("out.png")
        assert is_png("out.png")""",
    "plotly": "from plotly import express; assert 'marker' in express.bar(x=['marker']).to_json()",
    "seaborn": """
        import seaborn
        seaborn.histplot([1, 2, 2]).figure.savefig("out.png")
        assert is_png("out.png")""",
    "python-docx": """
        import docx
        document = docx.Document()
        document.add_paragraph("marker")
        document.save("out.docx")
        assert "marker" in zipped("out.docx", "word/document.xml")""",
    "python-pptx": """
        import pptx
        deck = pptx.Presentation()
        deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = "marker"
        deck.save("out.pptx")
        assert "marker" in zipped("out.pptx", "ppt/slides/slide1.xml")""",
    "openpyxl": """
        import openpyxl
        book = openpyxl.Workbook()
        book.active["A1"] = 42
        book.save("out.xlsx")
        assert openpyxl.load_workbook("out.xlsx").active["A1"].value == 42""",
    "xlrd": """
        import subprocess, xlrd
        Path("in.csv").write_text("42")
        subprocess.run(["soffice", "--headless", "--convert-to", "xls", "in.csv"], check=True)
        assert xlrd.open_workbook("in.xls").sheet_by_index(0).cell_value(0, 0) == 42""",
    "xlsxwriter": """
        import xlsxwriter
        with xlsxwriter.Workbook("out.xlsx") as book:
            book.add_worksheet().write(0, 0, "marker")
        assert "marker" in zipped("out.xlsx", "xl/sharedStrings.xml")""",
    "pdfplumber": """
        import pdfplumber
        assert "marker" in pdfplumber.open(pdf()).pages[0].extract_text()""",
    "pypdf": "import pypdf; assert 'marker' in pypdf.PdfReader(pdf()).pages[0].extract_text()",
    "pymupdf": "import pymupdf; assert 'marker' in pymupdf.open(pdf())[0].get_text()",
    "pikepdf": "import pikepdf; assert len(pikepdf.open(pdf()).pages) == 1",
    "reportlab": "assert Path(pdf()).read_bytes().startswith(b'%PDF')",
    "pdf2image": "import pdf2image; assert len(pdf2image.convert_from_path(pdf())) == 1",
    "markitdown": """
        from markitdown import MarkItDown
        Path("in.html").write_text("<h1>marker</h1>")
        assert "# marker" in MarkItDown().convert("in.html").text_content""",
    "beautifulsoup4": "import bs4; assert bs4.BeautifulSoup('<b>a', 'html.parser').b.text == 'a'",
    "lxml": "from lxml import etree; assert etree.XML('<a><b/></a>').xpath('count(b)') == 1",
    "markdownify": "import markdownify; assert markdownify.markdownify('<b>a</b>') == '**a**'",
    "pillow": "from PIL import Image; Image.new('L', (8, 8)).save('a.png'); assert is_png('a.png')",
    "opencv": "import cv2, numpy; assert cv2.resize(numpy.eye(8), (4, 2)).shape == (2, 4)",
    "scikit-image": """
        import numpy, skimage.measure
        assert skimage.measure.label(numpy.array([[1, 0, 1]])).max() == 2""",
    "imageio": """
        import imageio.v3, numpy
        imageio.v3.imwrite("out.png", numpy.full((2, 2), 42, "uint8"))
        assert imageio.v3.imread("out.png")[0, 0] == 42""",
    "pytesseract": """
        import pdf2image, pytesseract
        assert "marker" in pytesseract.image_to_string(pdf2image.convert_from_path(pdf())[0])""",
    "onnxruntime": """
        import numpy, onnxruntime, onnxruntime.datasets
        model = onnxruntime.InferenceSession(onnxruntime.datasets.get_example("sigmoid.onnx"))
        assert (model.run(None, {"x": numpy.zeros((3, 4, 5), "float32")})[0] == 0.5).all()""",
    "geopandas": """
        import geopandas
        points = geopandas.GeoSeries.from_xy([1], [0], crs=4326).to_crs(3857)
        points.to_file("out.gpkg")
        assert geopandas.read_file("out.gpkg").geometry.x[0] // 1000 == 111""",
    "shapely": "import shapely; assert shapely.box(0, 0, 6, 7).area == 42",
    "pyproj": """
        import pyproj
        assert pyproj.Transformer.from_crs(4326, 3857).transform(0, 1)[0] // 1000 == 111""",
    "requests": """
        import http.server as h, requests, threading
        server = h.HTTPServer(("127.0.0.1", 0), h.SimpleHTTPRequestHandler)
        threading.Thread(target=server.handle_request, daemon=True).start()
        assert requests.get(f"http://127.0.0.1:{server.server_port}").ok""",
    "jinja2": "import jinja2; assert jinja2.Template('{{ 6 * 7 }}').render() == '42'",
    # Quotes need the network, so this takes what it does to them afterwards.
    "yfinance": """
        import pandas, yfinance
        quotes = {"Open": [4], "High": [4], "Low": [4], "Close": [4], "Adj Close": [2]}
        assert yfinance.utils.auto_adjust(pandas.DataFrame(quotes))["Open"][0] == 2""",
    "backtrader": """
        import backtrader, pandas
        days = pandas.date_range("2020-01-01", periods=3)
        prices = pandas.DataFrame(1.0, days, ["open", "high", "low", "close", "volume"])
        engine = backtrader.Cerebro()
        engine.adddata(backtrader.feeds.PandasData(dataname=prices))
        assert len(engine.run()[0].data) == 3""",
    "ipykernel": """
        from jupyter_client.manager import run_kernel
        with run_kernel() as kernel:
            reply = kernel.execute_interactive("", user_expressions={"x": "6 * 7"}, timeout=300)
        assert reply["content"]["user_expressions"]["x"]["data"]["text/plain"] == '42'""",
}


def command_for(item: str) -> list[str]:
    if item in PYTHON:
        return ["python3", "-c", dedent(PYTHON_PROLOGUE) + dedent(PYTHON[item])]
    return ["bash", "-eo", "pipefail", "-c", dedent(SHELL_PROLOGUE) + SHELL[item]]


def fault_of(item: str) -> str | None:
    """Why the item does not work, if it does not."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory,
        tempfile.TemporaryFile("w+", errors="replace") as log,
    ):
        status = subprocess.call(
            ["timeout", str(TIMEOUT), "env", f"HOME={directory}", *command_for(item)],
            cwd=directory,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        log.seek(0)
        lines = log.read().strip().splitlines()
    if status == 0:
        return None
    return lines[-1][:200] if lines else f"status {status}"


def main(items: list[str]) -> int:
    known = [*SHELL, *PYTHON]
    if set(items) - set(known):
        print(f"usage: hutch-check [ITEM...]\nThe items are: {' '.join(known)}", file=sys.stderr)
        return 2
    items = items or known
    failed = 0
    with ThreadPoolExecutor(2) as pool:
        for item, fault in zip(items, pool.map(fault_of, items), strict=True):
            print(f"ok      {item}" if fault is None else f"FAILED  {item}: {fault}", flush=True)
            failed += fault is not None
    print(f"{len(items) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
