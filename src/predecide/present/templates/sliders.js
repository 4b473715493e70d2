const form = document.getElementById("explore");
const sliders = [...form.querySelectorAll("input")];
const part = (id) => document.getElementById(id);
const price = (action, stop) => Number(panel.stops[action].at(stop).replaceAll(",", ""));
const quoted = panel.actions.map((action) => `"${action}"`);

// People think of the dearer mistake as the multiple. The picture is that ratio, on a log scale as long as its slider.
const dear = Number(panel.stated[0] * panel.stated[1] >= 1);
const cheap = 1 - dear;
const span = [0, -1].map((stop) => Math.log(price(dear, stop) / price(cheap, Number(sliders[cheap].defaultValue))));
const stated = dear ? panel.stated : [1 / panel.stated[1], 1 / panel.stated[0]];
part("zones").prepend(part("zones").children[dear]);
const along = (ratio) => 100 * Math.min(1, Math.max(0, (Math.log(ratio) - span[0]) / (span[1] - span[0])));

function figure(value, digits = 3) {
  if (!Number.isFinite(value)) return "-";
  const size = Math.abs(value);
  if (size === 0) return "0";
  if (size < 1e-4 || size >= 1e15) return value.toExponential(digits - 1);
  return value.toLocaleString("en-US", { minimumSignificantDigits: digits, maximumSignificantDigits: digits });
}

// Two figures that differ get the digits to show it.
function apart(values, tied) {
  let digits = 3;
  while (!tied && digits < 10 && figure(values[0], digits) === figure(values[1], digits)) digits++;
  return values.map((value) => figure(value, digits));
}

function show() {
  const idle = panel.optional && sliders.at(-1).valueAsNumber === 0 ? sliders.at(-2) : null;
  sliders.forEach((slider, place) => {
    const text = slider === idle ? "none" : panel.stops[place][slider.value];
    slider.labels[0].lastElementChild.textContent = text;
    slider.setAttribute("aria-valuetext", text);
  });
  const at = sliders.slice(2).reduce((index, slider) => index * (Number(slider.max) + 1) + slider.valueAsNumber, 0);
  const units = panel.unitCosts.map((costs) => costs[at] ?? NaN);
  const prices = [0, 1].map((action) => price(action, sliders[action].valueAsNumber));
  const costs = units.map((unit, action) => unit * prices[action]);
  const tied = Math.abs(costs[0] - costs[1]) <= 2e-9 * Math.abs(costs[0]);
  const texts = apart(costs, tied);
  const better = Number(costs[1] < costs[0]);
  part("verdict").textContent = costs.some(Number.isNaN)
    ? "Here there is no answer: an expected cost is not finite."
    : tied
      ? `Here the two actions tie, at an expected cost of ${texts[0]}.`
      : `Here ${quoted[better]} is better: its expected cost is ${texts[better]}, against ${texts[1 - better]}.`;
  form.querySelectorAll("dd").forEach((cell, place) => (cell.textContent = [...texts, panel.chances[at]][place]));
  draw(prices, units, better, tied);
}

function draw(prices, units, better, tied) {
  const turns = units.every((unit) => unit > 0);
  const breakEven = turns ? units[cheap] / units[dear] : better === dear ? Infinity : 0;
  const ratio = prices[dear] / prices[cheap];
  const [now, even] = apart([ratio, breakEven], tied);
  const marks = { now: ratio, even: breakEven, from: stated[0], to: stated[1] };
  for (const [name, value] of Object.entries(marks)) part("picture").style.setProperty(`--${name}`, `${along(value)}%`);
  part("position").firstElementChild.textContent = `${now} times`;
  part("turn").textContent = turns
    ? `The verdict turns where ${panel.priceName} a wrong ${quoted[dear]} is ${even} times that of a wrong ${quoted[cheap]}.`
    : "No costs turn the verdict here.";
}

form.addEventListener("input", ({ target }) => {
  // A prior's mean counts for nothing until the prior has some weight, so moving it gives it some.
  const weight = sliders.at(-1);
  if (panel.optional && target === sliders.at(-2) && weight.valueAsNumber === 0) weight.value = Math.ceil(weight.max / 2);
  show();
});
form.addEventListener("reset", () => setTimeout(show));
addEventListener("pageshow", show); // a browser may move the handles on the way back to the page
form.hidden = false;
show();
