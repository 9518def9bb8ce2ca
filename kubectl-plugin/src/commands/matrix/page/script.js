"use strict";
const matrix = document.getElementById("matrix");
const imageFilter = document.getElementById("images");
const gpuFilter = document.getElementById("gpus");
const problemFilter = document.getElementById("problems");
const [headings, ...rows] = matrix.rows;
const columns = [...headings.cells].slice(1);

function factsIn(element) {
  const facts = [...element.querySelectorAll(".fact")];
  return facts.map((fact) => fact.textContent).join(" ").toLowerCase();
}

const factsOfRows = rows.map((row) => factsIn(row.cells[0]));
// Apart for each profile, so that "T4 580" does not find a T4 beside an A100 with driver 580.
const factsOfColumns = columns.map((column) => [...column.querySelectorAll("tr")].map(factsIn));

function matches(facts, input) {
  return input.value.toLowerCase().split(/\s+/).every((word) => facts.includes(word));
}

function shown(elements) {
  return [...elements].filter((element) => !element.hidden);
}

// Few images are built for every processor, so a missing build counts only if there is nothing else.
function hasProblem(row) {
  const cells = shown(row.cells).slice(1);
  const built = cells.filter((cell) => cell.className !== "no-build");
  return built.length === 0 || built.some((cell) => cell.className !== "compatible");
}

function filter() {
  for (const [at, profiles] of factsOfColumns.entries()) {
    const isHidden = !profiles.some((facts) => matches(facts, gpuFilter));
    if (columns[at].hidden !== isHidden) {
      for (const row of matrix.rows) row.cells[at + 1].hidden = isHidden;
    }
  }
  for (const [at, row] of rows.entries()) {
    row.hidden = !matches(factsOfRows[at], imageFilter) || (problemFilter.checked && !hasProblem(row));
  }
  const width = shown(columns).length;
  matrix.className = width > Number(matrix.dataset.maxWords) ? "marks" : "words";
  document.querySelector("output").value =
    `${shown(rows).length} of ${rows.length} images, ${width} of ${columns.length} columns`;
  setTabStop(buttonOf(shown(rows)[0]?.cells[0]) ?? buttonOf(shown(columns)[0]));
}

function buttonOf(cell) {
  return cell?.firstElementChild;
}

// The table is one stop for the tab key, and the arrow keys move within it.
let tabStop;
function setTabStop(button) {
  if (tabStop) tabStop.tabIndex = -1;
  tabStop = button;
  if (tabStop) tabStop.tabIndex = 0;
}

function neighbour(cell, key) {
  const across = shown(cell.parentElement.cells);
  const down = shown(matrix.rows).map((row) => row.cells[cell.cellIndex]);
  switch (key) {
    case "ArrowLeft": return across[across.indexOf(cell) - 1] ?? cell;
    case "ArrowRight": return across[across.indexOf(cell) + 1] ?? cell;
    case "ArrowUp": return down[down.indexOf(cell) - 1] ?? cell;
    case "ArrowDown": return down[down.indexOf(cell) + 1] ?? cell;
    case "Home": return across.find(buttonOf);
    case "End": return across.at(-1);
  }
}

const CELL_BUTTON = ":is(th, td) > button";

function move(event) {
  if (!event.target.matches(CELL_BUTTON) || event.altKey || event.ctrlKey || event.metaKey) return;
  const next = neighbour(event.target.parentElement, event.key);
  if (!next) return;
  event.preventDefault();
  event.target.popoverTargetElement.togglePopover(false);
  buttonOf(next)?.focus({ preventScroll: true });
  buttonOf(next)?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

// A popover goes to whichever edge of the window does not hide its own cell.
function keepCellInView(event) {
  const popover = event.target;
  popover.classList.remove("above");
  if (event.newState === "open") {
    const cell = popover.parentElement.getBoundingClientRect();
    const isCovered = popover.getBoundingClientRect().top < cell.bottom;
    popover.classList.toggle("above", isCovered && cell.top > innerHeight / 2);
  }
}

for (const button of matrix.querySelectorAll(CELL_BUTTON)) button.tabIndex = -1;
matrix.addEventListener("keydown", move);
matrix.addEventListener("toggle", keepCellInView, { capture: true });
matrix.addEventListener("focusin", (event) => {
  if (event.target.matches(CELL_BUTTON)) setTabStop(event.target);
});
document.querySelector("search").addEventListener("input", filter);
document.querySelector("search").hidden = false;
// A browser may restore what was typed when it comes back to the page.
addEventListener("pageshow", filter);
