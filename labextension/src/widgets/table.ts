/** The view of `jupyter_agent/analyst/widgets/table.py`. */
import { button, element } from '../elements';
import { AgentView } from './base';

interface IColumn {
  name: string;
  dtype: string;
  missing?: number;
  estimated?: boolean;
  numeric: boolean;
}

interface IPage {
  start: number;
  /** The rows that pass the filters. A lazy frame's are known only on its last page. */
  count: number | null;
  rows: (string | null)[][];
}

interface ITable extends IPage {
  /** The first `levels` of them are the index. */
  columns: IColumn[];
  levels: number;
  total: number | null;
  width: number;
  size: number;
}

const FILTER_HINT =
  'Text to find, or =text. Numbers and dates: 5, >5, 5..9, 2024-03. Also: missing, !missing';
const TYPING_MILLISECONDS = 300;

const count = (value: number) => value.toLocaleString('en');

export class TableView extends AgentView<ITable> {
  render(): void {
    super.render();
    this.el.classList.add('jp-agent-table');
    const { columns, size, total } = this.content;
    this.headers = columns.map((column, number) => this.header(column, number));
    const filters = element('tr', '', ...columns.map((c, number) => this.filter(c, number)));
    filters.hidden = true;
    const head = element('thead', '', element('tr', '', ...this.headers), filters);
    const toggle = button('Filter', () => {
      filters.hidden = !filters.hidden;
      filters.querySelectorAll('input').forEach(input => (input.value = ''));
      if (Object.keys(this.filters).length) {
        this.filters = {};
        void this.turn(0);
      }
    });
    const steps = [...this.back, ...this.forward];
    const paging =
      total === null ? [this.fetch, ...steps.slice(0, -1)] : total > size ? steps : [];
    this.el.append(
      element('div', 'jp-agent-scroll', element('table', '', head, this.body)),
      element('div', 'jp-agent-bar', ...paging, toggle, this.place),
      this.status
    );
    this.show(this.content);
  }

  private header(column: IColumn, number: number): HTMLElement {
    const about = column.estimated ? 'about ' : '';
    const missing = `${about}${count(column.missing ?? 0)} missing`;
    const sort = element(
      'button',
      '',
      element('b', '', column.name),
      element('small', '', column.dtype),
      element('small', '', column.missing ? missing : '')
    );
    sort.title = 'Sort';
    sort.addEventListener('click', () => this.sortBy(number));
    return element('th', column.numeric ? 'jp-mod-number' : '', sort);
  }

  private filter(column: IColumn, number: number): HTMLElement {
    const input = element('input');
    input.title = FILTER_HINT;
    input.placeholder = column.numeric ? '>5' : 'find';
    input.setAttribute('aria-label', `Filter ${column.name || 'index'}`);
    input.addEventListener('input', () => {
      this.filters[number] = input.value;
      clearTimeout(this.typing);
      this.typing = setTimeout(() => void this.turn(0), TYPING_MILLISECONDS);
    });
    return element('td', '', input);
  }

  /** Up, then down, then as the frame has it. */
  private sortBy(column: number): void {
    const again = this.sort?.column === column;
    this.sort = again && this.sort?.descending ? null : { column, descending: again };
    void this.turn(0);
  }

  private async turn(start: number): Promise<void> {
    const page = await this.ask<IPage>({ start, sort: this.sort, filters: this.filters });
    if (page) {
      this.show(page);
    }
  }

  private show(page: IPage): void {
    const { columns, levels, total, width } = this.content;
    this.page = page;
    const cell = (text: string | null, number: number) => {
      const kinds = [columns[number]?.numeric && 'number', text === null && 'missing'];
      const classes = kinds.filter(Boolean).map(kind => `jp-mod-${kind}`);
      const made = element(number < levels ? 'th' : 'td', classes.join(' '), text ?? 'missing');
      made.title = text && text.length > 30 ? text : '';
      return made;
    };
    this.body.replaceChildren(...page.rows.map(row => element('tr', '', ...row.map(cell))));
    this.headers.forEach((header, number) => {
      const direction = this.sort?.descending ? 'descending' : 'ascending';
      header.ariaSort = this.sort?.column === number ? direction : null;
    });
    const end = page.start + page.rows.length;
    this.back.forEach(one => (one.disabled = !page.start));
    const isUnread = page.count === null && !end;
    this.fetch.hidden = !isUnread;
    this.forward.forEach(one => (one.disabled = isUnread || end === page.count));
    const shown = columns.length - levels;
    const among = page.count === null ? '' : ` of ${count(page.count)}`;
    const rows = end ? `Rows ${count(page.start + 1)}–${count(end)}${among}` : 'No rows';
    this.place.textContent = [
      isUnread ? 'Not computed yet' : rows,
      total !== null && page.count !== total && `filtered from ${count(total)}`,
      shown < width && `the first ${shown} of ${count(width)} columns`
    ]
      .filter(Boolean)
      .join(', ');
  }

  private page!: IPage;
  private headers: HTMLElement[] = [];
  private sort: { column: number; descending: boolean } | null = null;
  private filters: Record<number, string> = {};
  private typing?: number;
  private readonly body = element('tbody');
  private readonly place = element('span', 'jp-agent-hint');
  private readonly fetch = button('Compute the first rows', () => this.turn(0));
  private readonly back = [
    button('First', () => this.turn(0)),
    button('Previous', () => this.turn(this.page.start - this.content.size))
  ];
  private readonly forward = [
    button('Next', () => this.turn(this.page.start + this.content.size)),
    button('Last', () => this.turn(this.page.count ?? 0))
  ];
}
