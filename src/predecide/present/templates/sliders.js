const sliders = [...document.querySelectorAll("input[type=range]")];
const cells = document.querySelectorAll("#readouts dd");

function show() {
  sliders.forEach((slider, place) => {
    const text = stops[place][slider.value];
    slider.labels[0].lastElementChild.textContent = text;
    slider.setAttribute("aria-valuetext", text);
  });
  readouts.forEach(({ shape, texts, picks }, place) => {
    const at = shape.reduce((index, size, axis) => index * size + (sliders[axis].value % size), 0);
    cells[place].textContent = texts[picks ? picks[at] : at];
  });
}

sliders.forEach((slider) => slider.addEventListener("input", show));
show();
