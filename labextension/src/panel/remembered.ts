/** What outlives a reload of this browser tab. A browser may forbid storage, or have no room. */

const PREFIX = 'jupyter-data-agent:';

export function recall(name: string): string {
  try {
    return sessionStorage.getItem(PREFIX + name) ?? '';
  } catch {
    return '';
  }
}

export function remember(name: string, text: string): void {
  try {
    if (text) {
      sessionStorage.setItem(PREFIX + name, text);
    } else {
      sessionStorage.removeItem(PREFIX + name);
    }
  } catch (error) {
    console.warn(error);
  }
}
