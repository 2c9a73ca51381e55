for (const header of document.querySelectorAll("th")) {
  const button = document.createElement("button");
  button.append(...header.childNodes);
  header.append(button);
  header.addEventListener("click", () => {
    const body = header.closest("table").tBodies[0];
    const numeric = header.classList.contains("n");
    const sorted = header.getAttribute("aria-sort");
    const rising = sorted ? sorted === "descending" : !numeric;
    const order = (a, b) =>
      numeric ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    const at = header.cellIndex;
    body.append(...[...body.rows].sort((a, b) => (rising ? 1 : -1) * order(a.cells[at], b.cells[at])));
    for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", rising ? "ascending" : "descending");
  });
}
