"use strict";
const byText = new Intl.Collator("en", { numeric: true }).compare;
const asNumber = (text) => Number(text.replace("inf", "Infinity"));

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const compare = header.classList.contains("n") ? (a, b) => asNumber(a) - asNumber(b) || 0 : byText;
  const rows = Array.from(body.rows, (row) => [row.cells[header.cellIndex].textContent, row]);
  // Empty cells come last in either direction.
  rows.sort(([a], [b]) => (a === "") - (b === "") || sign * compare(a, b));
  body.append(...rows.map(([, row]) => row));
}

function filterBy(input) {
  const box = input.closest("details");
  const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
  const rows = Array.from(box.querySelector("tbody").rows);
  for (const row of rows) {
    const text = Array.from(row.cells, (cell) => cell.textContent).join(" ").toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  box.querySelector("output").textContent = words.length ? `${shown} of ${rows.length} rows` : "";
}

// Copied here, so that the page holds each figure once.
for (const link of document.querySelectorAll(".preview")) {
  const figure = document.querySelector(`${link.hash} img`);
  if (figure) link.append(figure.cloneNode());
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("th button");
  if (button) sortBy(button.parentNode);
  if (event.target.matches("a.png")) event.target.href = event.target.closest("figure").querySelector("img").src;
  if (event.target.matches("nav a")) document.querySelector(".contents").open = false;
  if (event.target.matches("figure img")) event.target.classList.toggle("full");
});
document.addEventListener("input", (event) => filterBy(event.target));

// A line of A4 holds about this many characters of a table.
const PRINTED_CHARACTERS = 105;

function prepareForPrint(table) {
  const headers = Array.from(table.tHead.rows[0].cells, (cell) => cell.textContent);
  const widths = headers.map(() => 0);
  for (const row of table.rows) {
    for (const cell of row.cells) {
      const longestWord = Math.max(...cell.textContent.split(" ").map((word) => word.length));
      widths[cell.cellIndex] = Math.max(widths[cell.cellIndex], longestWord + 2);
      cell.dataset.header = headers[cell.cellIndex];
    }
  }
  table.classList.toggle("too-wide", widths.reduce((sum, width) => sum + width, 0) > PRINTED_CHARACTERS);
}

addEventListener("beforeprint", () => document.querySelectorAll("details[open] table").forEach(prepareForPrint));
