/** HTML in which every value is escaped, unless it is markup already. */
import { type Cell, escapeMarkup, figure } from '../../../formats/text.ts';

export class Markup {
  constructor(readonly text: string) {}
}

export type Content = Markup | string | number | false | null | undefined | readonly Content[];

function textOf(content: Content): string {
  if (content instanceof Markup) return content.text;
  if (Array.isArray(content)) return content.map(textOf).join('');
  if (typeof content !== 'string' && typeof content !== 'number') return '';
  return escapeMarkup(String(content));
}

export const html = (parts: TemplateStringsArray, ...values: Content[]): Markup =>
  new Markup(parts.map((part, i) => part + textOf(values[i])).join(''));

const STATUS = /^(?:(ok|pass|keep)|(fail|invalid|revert|wrong|crash|timeout))$/;

function cellOf(cell: Cell | Markup): Markup {
  if (cell instanceof Markup) return html`<td>${cell}</td>`;
  if (typeof cell !== 'string') return html`<td class="number">${figure(cell)}</td>`;
  const [, good, bad] = STATUS.exec(cell) ?? [];
  // A shape may wrap after its commas.
  return html`<td class="${good ? 'good' : bad ? 'bad' : ''}">${cell.split(/(?<=,)(?=\w+=)/).map((part) => html`${part}<wbr>`)}</td>`;
}

export function htmlTable(
  header: readonly string[],
  rows: readonly (readonly (Cell | Markup)[])[],
): Markup {
  const isNumeric = (column: number) => rows.some((row) => typeof row[column] === 'number');
  const heads = header.map(
    (title, i) => html`<th class="${isNumeric(i) && 'number'}">${title}</th>`,
  );
  return html`<div class="scroll"><table><thead><tr>${heads}</tr></thead><tbody>${rows.map((row) => html`<tr>${row.map(cellOf)}</tr>\n`)}</tbody></table></div>`;
}
