#include "runtime/build/agent/recipe.hpp"

#include "base/text.hpp"

namespace hutch::build {
namespace {

constexpr std::string_view scarce_script =
#include "runtime/build/agent/scarce.sh.inc"
    ;
constexpr std::string_view finish_script =
#include "runtime/build/agent/finish.sh.inc"
    ;
constexpr std::string_view check_program =
#include "runtime/build/agent/hutch_check.py.inc"
    ;

constexpr std::string_view debian_packages =
    "git curl wget jq tmux vim zip unzip rsync tree ca-certificates less procps xz-utils "
    "build-essential pkg-config "
    "libreoffice-writer libreoffice-calc libreoffice-impress pandoc qpdf poppler-utils wkhtmltopdf "
    "pdftk-java ffmpeg tesseract-ocr tesseract-ocr-eng chromium "
    "fonts-noto-cjk fonts-noto-core fonts-liberation";

/// scarce.sh has the rest.
constexpr std::string_view conda_packages =
    "python=3.12 pip uv nodejs=24 dotnet=8.0 go-nocgo=1.26 tectonic micromamba "
    "numpy pandas scipy scikit-learn statsmodels lightgbm sympy networkx matplotlib-base plotly "
    "seaborn "
    "python-docx python-pptx openpyxl xlrd xlsxwriter pdfplumber pypdf pymupdf reportlab pdf2image "
    "beautifulsoup4 lxml markdownify "
    "pillow py-opencv=*=headless* scikit-image imageio pytesseract onnxruntime "
    "geopandas shapely pyproj requests jinja2 yfinance ipython ipykernel";

/// npm's pdftk is an empty placeholder, pinned because its owner could publish anything under that
/// name. The program comes from Debian.
constexpr std::string_view npm_packages =
    "docx pptxgenjs pdf-lib pdftk@0.0.0-rc.0 md-to-pdf @mermaid-js/mermaid-cli sharp";

sandbox::BuildStep install(std::string_view manager, std::string_view packages,
                           std::vector<std::string> variables) {
  const std::vector<std::string_view> names = split(packages, ' ');
  sandbox::BuildStep step = sandbox::install_step(manager, {names.begin(), names.end()});
  step.variables = std::move(variables);
  return step;
}

}  // namespace

sandbox::Environment agent_recipe() {
  sandbox::BuildStep finish =
      sandbox::script_step("hutch-check, and the settings of Chromium", finish_script);
  finish.files["hutch-check"] = check_program;
  return {
      install("apt", debian_packages, {"LANG=C.UTF-8"}),
      // conda's libraries come with copies of curl, ffmpeg and others. Debian's go first.
      install("conda", conda_packages,
              {"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/conda/bin"}),
      sandbox::script_step("what some mirrors lack: Rust, pikepdf, markitdown, backtrader",
                           scarce_script),
      install("npm", npm_packages,
              {"PUPPETEER_SKIP_DOWNLOAD=1", "PUPPETEER_EXECUTABLE_PATH=/usr/bin/chromium"}),
      finish};
}

}  // namespace hutch::build
