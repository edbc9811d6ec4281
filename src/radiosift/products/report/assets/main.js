function drawAll() {
  drawMaps();
  repaintCards();
}

startHeading();
startPage();
startMaps();
startTable();
drawAll();
addEventListener("resize", drawAll);
matchMedia("(prefers-color-scheme: dark)").onchange = drawAll;
byId("detail").onclick = (event) => event.target === byId("detail") && byId("detail").close();
