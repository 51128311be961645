import { type ITranslator, nullTranslator } from '@jupyterlab/translation';

const DOMAIN = 'jupyter-data-agent';

/** Set once, as the first plugin starts. */
export let trans = nullTranslator.load(DOMAIN);

export function useTranslator(translator: ITranslator | null): void {
  trans = (translator ?? nullTranslator).load(DOMAIN);
}
