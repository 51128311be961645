import {
  type IRenderMime,
  type IRenderMimeRegistry,
  renderMarkdown
} from '@jupyterlab/rendermime';
import React, { memo, useEffect, useRef } from 'react';

const CHUNK_CHARACTERS = 1500;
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

const Chunk = memo(function Chunk(props: {
  source: string;
  rendermime: IRenderMimeRegistry;
}) {
  const { source, rendermime } = props;
  const shown = useRef<HTMLDivElement>(null);
  useEffect(() => {
    let isCurrent = true;
    const host = document.createElement('div');
    const rendered = renderMarkdown({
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
    void rendered.then(() => {
      if (isCurrent && shown.current) {
        shown.current.replaceChildren(...Array.from(host.childNodes));
        if (/\$.+\$|\\[([]/s.test(source.replaceAll('\\$', ''))) {
          void rendermime.latexTypesetter?.typeset(shown.current);
        }
      }
    });
    return () => {
      isCurrent = false;
    };
  }, [source, rendermime]);
  return <div ref={shown} />;
});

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
