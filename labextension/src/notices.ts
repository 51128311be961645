/** Notifications, for when the user has looked away from a run. */
import { Notification } from '@jupyterlab/apputils';

import type { Run } from './run';
import { trans } from './words';

export interface IAudience {
  name: () => string;
  show: () => void;
  /** Whether the panel shows the run. A toast would then only cover its prompt box. */
  isWatching: () => boolean;
  longSeconds: () => number;
}

export function notifyOf(run: Run, audience: IAudience): void {
  const { name, longSeconds } = audience;
  const options = () => ({
    autoClose: audience.isWatching() ? 0 : 6000,
    actions: [{ label: trans.__('Show'), callback: audience.show }]
  });
  let question: string | undefined;
  let notice = '';
  run.changed.connect(() => {
    if (run.question?.id !== question) {
      question = run.question?.id;
      if (notice) {
        Notification.dismiss(notice);
      }
      const text = trans.__('The agent is waiting for you in %1.', name());
      notice = question ? Notification.warning(text, options()) : '';
    }
    if (run.closed && run.status && run.status.seconds >= longSeconds()) {
      const text = trans.__("The agent's run in %1 has ended.", name());
      Notification.info(text, options());
    }
  });
}
