const button = document.getElementById('fold');
const blocks = document.querySelectorAll('details.code');
if (button) {
  button.hidden = !blocks.length;
  button.onclick = () => {
    const folded = document.body.classList.toggle('folded');
    blocks.forEach(block => (block.open = !folded));
    button.textContent = folded ? 'Show all code' : 'Hide all code';
  };
}

async function draw(figure) {
  const spec = JSON.parse(figure.querySelector('script').textContent);
  const view = figure.appendChild(document.createElement('div'));
  try {
    if (figure.dataset.library === 'vega') {
      // With ast, a chart's expressions are interpreted, and never compiled to JavaScript.
      await vegaEmbed(view, spec, { actions: false, renderer: 'svg', ast: true });
    } else {
      await Plotly.newPlot(view, { ...spec, config: { responsive: true, displaylogo: false } });
    }
    const picture = figure.querySelector(':scope > img');
    if (picture) {
      figure.setAttribute('aria-label', picture.alt);
      picture.remove();
    }
  } catch (error) {
    view.textContent = figure.querySelector('img') ? '' : `This chart can't be drawn: ${error}`;
  }
}

Promise.all(Array.from(document.querySelectorAll('figure[data-library]'), draw)).then(() =>
  document.body.classList.add('drawn')
);
