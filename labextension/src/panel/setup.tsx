/** Choosing a model. A key goes to the server, and never comes back. */
import { HTMLSelect } from '@jupyterlab/ui-components';
import React, { useEffect, useRef, useState } from 'react';

import { Action } from '../question';
import { callServer, type IStored, messageOf } from '../server';
import { trans } from '../words';

export function Setup(props: {
  stored: IStored;
  onSaved: (stored: IStored) => void;
  onClose: () => void;
}): React.JSX.Element {
  // What Test saved. `onSaved` closes the form, so it is called only as the form goes.
  const tested = useRef<IStored | undefined>(undefined);
  useEffect(() => () => tested.current && props.onSaved(tested.current), []);
  const stored = tested.current ?? props.stored;
  const [storedProvider = '', ...rest] = stored.model.split(':');
  const [name, setName] = useState(storedProvider || 'embedded');
  const [model, setModel] = useState(rest.join(':'));
  const [address, setAddress] = useState(stored.base_url);
  const [key, setKey] = useState('');
  const [busy, setBusy] = useState(false);
  const [outcome, setOutcome] = useState({ ok: true, message: '' });
  const providerNamed = (wanted: string) => stored.providers.find(p => p.name === wanted);
  const provider = providerNamed(name);

  const choice = {
    provider: name,
    model: model.trim(),
    base_url: provider?.needs_url ? address.trim() : undefined,
    key: key.trim() || undefined
  };
  // The server keeps a key only for the address that it was entered for.
  const losesKey =
    provider?.needs_url && provider.has_key && !choice.key && choice.base_url !== provider.base_url;
  const attempt = async (work: () => Promise<unknown>) => {
    setBusy(true);
    setOutcome({ ok: true, message: trans.__('One moment…') });
    await work().catch(error => setOutcome({ ok: false, message: messageOf(error) }));
    setBusy(false);
  };
  // A model that passed is saved, or the next request would go to the old one.
  const test = () =>
    attempt(async () => {
      const { ok, message } = await callServer<typeof outcome>('POST', 'models/test', choice);
      let ending = '';
      if (ok && losesKey) {
        ending = trans.__('Not saved yet, because saving removes the stored key.');
      } else if (ok) {
        tested.current = await callServer<IStored>('PUT', 'settings', choice);
        ending = trans.__('Saved as your model.');
      }
      setOutcome({ ok, message: `${message} ${ending}`.trim() });
    });
  const save = (method: string, route: string, body?: object) =>
    attempt(async () => {
      const saved = await callServer<IStored>(method, route, body);
      tested.current = undefined;
      props.onSaved(saved);
    });
  const field = (
    label: string,
    value: string,
    set: (value: string) => void,
    more: React.InputHTMLAttributes<HTMLInputElement>
  ) => (
    <label>
      {label}
      <input
        className="jp-agent-field"
        spellCheck={false}
        value={value}
        onChange={event => set(event.target.value)}
        {...more}
      />
    </label>
  );

  return (
    <form
      className="jp-agent-setup"
      aria-label={trans.__('Choose a model')}
      onSubmit={event => {
        event.preventDefault();
        void save('PUT', 'settings', choice);
      }}
    >
      <h3>{trans.__('Choose a model')}</h3>
      {stored.overridden && (
        <p className="jp-agent-note">
          {trans.__(
            'JUPYTER_AGENT_MODEL or JUPYTER_AGENT_BASE_URL is set, and beats what you choose here.'
          )}
        </p>
      )}
      <label>
        {trans.__('Provider')}
        <HTMLSelect
          value={name}
          options={stored.providers.map(known => ({ value: known.name, label: known.label }))}
          onChange={event => {
            setName(event.target.value);
            setAddress(providerNamed(event.target.value)?.base_url ?? '');
            setModel(event.target.value === storedProvider ? rest.join(':') : '');
            setKey('');
            setOutcome({ ok: true, message: '' });
          }}
        />
      </label>
      {name === 'embedded' ? (
        <p className="jp-agent-quiet">
          {trans.__(
            'It needs no key, and your data stays on this machine. It is downloaded at first use, and suits simple questions.'
          )}
        </p>
      ) : (
        <>
          {provider?.needs_url &&
            field(trans.__('Address'), address, setAddress, {
              placeholder: 'http://localhost:8000/v1'
            })}
          {field(trans.__('Model name'), model, setModel, {
            placeholder: provider?.default_model
          })}
          {(provider?.needs_key || provider?.needs_url) &&
            field(trans.__('API key'), key, setKey, {
              type: 'password',
              autoComplete: 'off',
              placeholder: provider.has_key && !losesKey ? trans.__('Stored. Type to replace it.') : ''
            })}
        </>
      )}
      {losesKey && (
        <p className="jp-agent-note jp-mod-warn" role="alert">
          {trans.__(
            'The stored key is for %1, and is never sent to another address. Saving a new address removes the key. Enter a key if this address needs one.',
            provider.base_url
          )}
        </p>
      )}
      <div className="jp-agent-row">
        <Action label={trans.__('Save')} look="main" busy={busy} />
        <Action label={trans.__('Test')} busy={busy} onClick={test} />
        {provider?.has_key && (
          <Action
            label={trans.__('Forget the key')}
            busy={busy}
            onClick={() => save('DELETE', `settings?provider=${encodeURIComponent(name)}`)}
          />
        )}
        <Action label={trans.__('Close')} onClick={props.onClose} />
      </div>
      <p role="status" className={outcome.ok ? '' : 'jp-agent-note jp-mod-error'}>
        {outcome.message}
      </p>
    </form>
  );
}
