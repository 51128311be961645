/** Notifications, for when the user has looked away from a run. */
import { Notification } from '@jupyterlab/apputils';

import type { Run } from './run';
import { trans } from './words';

export function notifyOf(
  run: Run,
  name: () => string,
  show: () => void,
  longSeconds: () => number
): void {
  const actions = [{ label: trans.__('Show'), callback: show }];
  let question: string | undefined;
  let notice = '';
  run.changed.connect(() => {
    if (run.question?.id !== question) {
      question = run.question?.id;
      if (notice) {
        Notification.dismiss(notice);
      }
      const text = trans.__('The agent is waiting for you in %1.', name());
      notice = question ? Notification.warning(text, { autoClose: 6000, actions }) : '';
    }
    if (run.closed && run.status && run.status.seconds >= longSeconds()) {
      const text = trans.__("The agent's run in %1 has ended.", name());
      Notification.info(text, { autoClose: 6000, actions });
    }
  });
}
