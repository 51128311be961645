import type { Kernel, KernelMessage } from '@jupyterlab/services';
import { UUID } from '@lumino/coreutils';

import { CONTROL_TYPE, type Request } from './protocol';

/** Resolves to the reply's content, or to null if the kernel went away. */
export async function askKernel(
  kernel: Kernel.IKernelConnection | null | undefined,
  content: Request
): Promise<unknown> {
  if (!kernel) {
    return null;
  }
  const message = {
    channel: 'control',
    header: {
      msg_type: CONTROL_TYPE,
      msg_id: UUID.uuid4(),
      session: kernel.clientId,
      username: kernel.username,
      date: new Date().toISOString(),
      version: '5.3'
    },
    parent_header: {},
    metadata: {},
    content
  } as unknown as KernelMessage.IControlMessage;
  try {
    const future = kernel.sendControlMessage(message, true);
    // Not `done`, which waits for an "idle" that the kernel leaves out.
    const reply = await new Promise<KernelMessage.IMessage>((resolve, reject) => {
      future.onReply = resolve;
      future.done.catch(reject);
    });
    future.dispose();
    return reply.content;
  } catch {
    return null;
  }
}
