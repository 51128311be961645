import {
  type IRenderMime,
  type IRenderMimeRegistry,
  renderMarkdown
} from '@jupyterlab/rendermime';
import React, { memo, useEffect, useRef } from 'react';

import { highlightUntraced } from '../answers';

const CHUNK_CHARACTERS = 1500;
const SLICE_MS = 20;
const LOADS_SOMETHING = 'img, picture, video, audio, source, track, object, embed, iframe, input';

/** Cut between blocks, so that a growing reply renders only its end again. */
export function chunksOf(source: string): string[] {
  const chunks: string[] = [];
  let chunk = '';
  let fence = '';
  for (const line of source.split(/(?<=\n)/)) {
    const startsBlock = chunk.endsWith('\n\n') && /^[^\s\d]/.test(line);
    if (!fence && startsBlock && chunk.length > CHUNK_CHARACTERS) {
      chunks.push(chunk);
      chunk = '';
    }
    const mark = /^\s*(`{3,}|~{3,})/.exec(line)?.[1];
    if (mark && (!fence || mark.startsWith(fence))) {
      fence = fence ? '' : mark;
    }
    chunk += line;
  }
  return [...chunks, chunk];
}

/** JupyterLab's sanitiser lets images through, and an image's address can carry data away. */
function withoutMedia(sanitizer: IRenderMime.ISanitizer): IRenderMime.ISanitizer {
  return {
    sanitize: (dirty, options) => {
      const html = sanitizer.sanitize(dirty, options);
      const { body } = new DOMParser().parseFromString(html, 'text/html');
      body.querySelectorAll(LOADS_SOMETHING).forEach(node => node.remove());
      body.querySelectorAll('[style], [background]').forEach(node => {
        node.removeAttribute('style');
        node.removeAttribute('background');
      });
      return body.innerHTML;
    }
  };
}

let queue = Promise.resolve();
let sliceBegan = 0;

/** One after another, with breaks for the browser, however many arrive at once. */
function inTurn(work: () => Promise<void>): void {
  queue = queue.then(async () => {
    if (performance.now() - sliceBegan > SLICE_MS) {
      await new Promise(resolve => setTimeout(resolve));
      sliceBegan = performance.now();
    }
    await work().catch(console.warn);
  });
}

const Chunk = memo(function Chunk(props: {
  source: string;
  rendermime: IRenderMimeRegistry;
}) {
  const { source, rendermime } = props;
  const shown = useRef<HTMLDivElement>(null);
  useEffect(() => {
    let isCurrent = true;
    inTurn(async () => {
      if (isCurrent && shown.current) {
        await render(source, rendermime, shown.current);
      }
    });
    return () => {
      isCurrent = false;
    };
  }, [source, rendermime]);
  return <div ref={shown} />;
});

async function render(
  source: string,
  rendermime: IRenderMimeRegistry,
  into: HTMLElement
): Promise<void> {
  const host = document.createElement('div');
  await renderMarkdown({
    host,
    source,
    trusted: false,
    sanitizer: withoutMedia(rendermime.sanitizer),
    markdownParser: rendermime.markdownParser,
    resolver: null,
    linkHandler: null,
    latexTypesetter: null,
    shouldTypeset: false
  });
  highlightUntraced(host);
  into.replaceChildren(...Array.from(host.childNodes));
  if (/\$.+\$|\\[([]/s.test(source.replaceAll('\\$', ''))) {
    void rendermime.latexTypesetter?.typeset(into);
  }
}

export const Markdown = memo(function Markdown(props: {
  source: string;
  rendermime: IRenderMimeRegistry;
}) {
  return (
    <div className="jp-agent-markdown jp-RenderedHTMLCommon">
      {chunksOf(props.source).map((chunk, index) => (
        <Chunk key={index} source={chunk} rendermime={props.rendermime} />
      ))}
    </div>
  );
});
