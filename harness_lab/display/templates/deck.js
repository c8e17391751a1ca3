const slides = JSON.parse(document.getElementById("slides").textContent);
const [stage, notes, printContainer] = ["stage", "notes", "paper"].map((id) => document.getElementById(id));
const [heading, body] = ["h1", ".body"].map((selector) => stage.querySelector(selector));
const [caption, counter] = stage.querySelector("footer").children;
const WIDTH = 1180, PAGE_STRIDE = 1280, FONT_SIZES = [26, 24, 22, 20];
const HELP_TEXT = "Arrows: move · N: notes · S: speaker's window · F: full screen";
let index = 0, page = 0, pages = 1, speaker = null;

const isTooWide = (table) => table.getClientRects()[0]?.width > body.getBoundingClientRect().width + 1;

function countPages(size) {
  body.style.fontSize = `${size}px`;
  for (const table of body.querySelectorAll("table")) {
    table.style.fontSize = table.style.overflowWrap = "";
    for (let percent = 95; percent >= 75 && isTooWide(table); percent -= 5) table.style.fontSize = `${percent}%`;
    if (isTooWide(table)) table.style.overflowWrap = "anywhere";
  }
  return Math.max(1, Math.ceil((body.scrollWidth - WIDTH - 1) / PAGE_STRIDE) + 1);
}

// Use the largest font size that needs no more pages than the smallest one.
function fitText() {
  body.style.transform = heading.style.fontSize = "";
  for (let size = 32; size > 14 && heading.scrollWidth > WIDTH; size -= 2) heading.style.fontSize = `${size}px`;
  pages = countPages(FONT_SIZES.at(-1));
  FONT_SIZES.find((size) => countPages(size) <= pages);
}

function showPage(target) {
  page = Math.min(target, pages - 1);
  body.style.transform = `translateX(${-page * PAGE_STRIDE}px)`;
  counter.textContent = `${index + 1} / ${slides.length}` + (pages > 1 ? ` · page ${page + 1} of ${pages}` : "");
}

function showSlide(target, targetPage = 0) {
  index = Math.max(0, Math.min(target, slides.length - 1));
  const slide = slides[index];
  stage.classList.toggle("cover", slide.cover);
  [heading.innerHTML, body.innerHTML] = [slide.title, slide.body];
  notes.innerHTML = slide.notes || "<p>No notes.</p>";
  caption.textContent = index ? document.title : HELP_TEXT;
  fitText();
  showPage(targetPage);
  if (speaker && !speaker.closed) {
    const next = slides[index + 1]?.title ?? "the end";
    speaker.document.body.innerHTML = `<h2>${index + 1}. ${slide.title}</h2>${notes.innerHTML}<hr>Next: ${next}`;
  }
}

function goToSlide(target, targetPage) {
  showSlide(target, targetPage);
  history.replaceState(null, "", `#${index + 1}`);
}

function move(offset) {
  if (page + offset >= 0 && page + offset < pages) showPage(page + offset);
  else if (slides[index + offset]) goToSlide(index + offset, offset < 0 ? Infinity : 0);
}

function openSpeakerWindow() {
  speaker = window.open("", "speaker", "width=760,height=640");
  if (!speaker) return (notes.hidden = false);
  speaker.document.title = `Notes: ${document.title}`;
  speaker.document.body.style.font = "22px/1.45 system-ui, sans-serif";
  speaker.onkeydown = handleKey;
  showSlide(index, page);
}

function handleKey(event) {
  const forward = () => move(1), back = () => move(-1);
  const action = {
    arrowright: forward, arrowdown: forward, pagedown: forward, " ": forward,
    arrowleft: back, arrowup: back, pageup: back,
    home: () => goToSlide(0), end: () => goToSlide(Infinity),
    n: () => (notes.hidden = !notes.hidden), s: openSpeakerWindow,
    f: () => (document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen()),
  }[event.key.toLowerCase()];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

onkeydown = handleKey;
onresize = () => (stage.style.transform = `scale(${Math.min(innerWidth / 1280, innerHeight / 720)})`);
onhashchange = () => showSlide((parseInt(location.hash.slice(1)) || 1) - 1);
stage.onclick = (event) => {
  const isInteracting = event.target.closest("details, a") || String(getSelection());
  if (!isInteracting) move(event.clientX < innerWidth / 4 ? -1 : 1);
};
body.addEventListener("toggle", () => { fitText(); showPage(page); }, true);
onbeforeprint = () => {
  const position = [index, page];
  printContainer.replaceChildren();
  slides.forEach((_, number) => {
    showSlide(number);
    for (let sheet = 0; sheet < pages; sheet++) {
      showPage(sheet);
      const copy = printContainer.appendChild(stage.cloneNode(true));
      copy.id = copy.style.transform = "";
    }
  });
  showSlide(...position);
};
onresize();
onhashchange();
