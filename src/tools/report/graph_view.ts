// Search and details for the drawing of a graph. It runs as it is, so it has no type annotations.
document.addEventListener("DOMContentLoaded", () => {
  const search = document.querySelector("input");
  const frame = document.querySelector(".graph");
  const count = document.querySelector("output");
  const details = document.querySelector("pre");
  if (!search || !frame || !count || !details) return;
  const nodes = Array.from(frame.querySelectorAll("g"));
  const texts = nodes.map((node) => node.querySelector("title")?.textContent ?? "");
  let matches = nodes.slice(0, 0);
  let current = -1;

  const select = (index = 0, scrolls = true) => {
    nodes[current]?.classList.remove("chosen");
    current = index;
    nodes[index].classList.add("chosen");
    details.textContent = texts[index];
    if (!scrolls) return;
    const box = nodes[index].getBoundingClientRect();
    const view = frame.getBoundingClientRect();
    frame.scrollBy(box.left - view.left - (view.width - box.width) / 2, box.top - view.top - view.height / 2);
  };

  const showMatch = (position = 0) => {
    count.textContent = matches.length > 0 ? `${position + 1} of ${matches.length}` : search.value && "no match";
    if (matches.length > 0) select(nodes.indexOf(matches[position]));
  };

  search.addEventListener("input", () => {
    const words = search.value.toLowerCase();
    matches = nodes.filter((node, index) =>
      node.classList.toggle("match", words !== "" && texts[index].toLowerCase().includes(words)),
    );
    showMatch();
  });
  search.addEventListener("keydown", (event) => {
    if (event.key === "Enter") showMatch((matches.indexOf(nodes[current]) + 1) % matches.length);
  });
  nodes.forEach((node, index) => node.addEventListener("click", () => select(index, false)));
  if (nodes.length > 0) select(Math.max(nodes.findIndex((node) => node.classList.contains("wrong")), 0));
});
