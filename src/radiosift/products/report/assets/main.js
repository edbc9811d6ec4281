function drawAll() {
  drawMaps();
  repaintCards();
}

startHeading();
startPage();
startMaps();
startGestures();
startCards();
startRejected();
startTable();
startAddress();
addEventListener("resize", drawAll);
matchMedia("(prefers-color-scheme: dark)").onchange = drawAll;
