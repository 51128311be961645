/** The server extension's routes. See docs/api.md. */
import { URLExt } from '@jupyterlab/coreutils';
import { ServerConnection } from '@jupyterlab/services';

import { trans } from './words';

export interface IProvider {
  name: string;
  label: string;
  needs_key: boolean;
  has_key: boolean;
  needs_url: boolean;
  default_model: string;
  base_url: string;
}

export interface IStored {
  model: string;
  base_url: string;
  /** The environment names a model, and that beats what is chosen here. */
  overridden: boolean;
  requirement: string;
  providers: IProvider[];
}

export class ServerError extends Error {
  constructor(
    readonly status: number,
    message: string
  ) {
    super(message);
  }
}

export async function callServer<T>(
  method: string,
  route: string,
  body?: object
): Promise<T> {
  const settings = ServerConnection.makeSettings();
  const url = URLExt.join(settings.baseUrl, 'jupyter-agent/api', route);
  const init = { method, body: body && JSON.stringify(body) };
  const response = await ServerConnection.makeRequest(url, init, settings);
  const reply = (await response.json().catch(() => null)) as
    | (T & { message?: string })
    | null;
  if (response.ok && reply) {
    return reply;
  }
  throw new ServerError(
    response.status,
    reply?.message ??
      trans.__(
        "The server doesn't have the agent's routes. Install jupyter-data-agent where JupyterLab runs, and restart it."
      )
  );
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
