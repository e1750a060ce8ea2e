/**
 * `__shared__ float a[8], b;` becomes a struct with those members, which gives their types, and a
 * reference for each into the block's arena. No constructor runs, as on a GPU.
 */
import { type Declaration, declaredNames } from '../../../formats/cuda/outline.ts';
import type { Edits, Span } from '../../../formats/cuda/tokens.ts';

/** With these a plain reference would have to be captured, or might be jumped over. */
const NEEDS_STATIC = /^(switch|goto|struct|class)$/;

export class SharedVariables {
  readonly #declared = new Set<string>();
  #count = 0;

  constructor(readonly edits: Edits) {}

  /** `marker` is the token `__shared__`, somewhere in a function's `body`. */
  inFunction(marker: number, body: Span): void {
    const { tokens } = this.edits;
    let start = marker;
    while (!/^[;{}:]$/.test(tokens.at(start - 1)))
      start = Math.min(tokens.partner(start - 1), start - 1);
    const hasLambda = (text: string, i: number) =>
      text === '[' && /^[=(,]$|^return$/.test(tokens.at(body[0] + i - 1));
    const lasting = tokens.list
      .slice(...body)
      .some(({ text }, i) => NEEDS_STATIC.test(text) || hasLambda(text, i));
    this.#rewrite([start, tokens.find([marker, body[1]], ';')], (name, type, site) => {
      this.#keepDeclaredType(name, [marker, body[1]]);
      const address = site ? `kw_cpu::shared_memory(${site})` : `kw_cpu::dynamic_shared("${name}")`;
      return lasting
        ? `static thread_local auto& ${name} = *(${type}*)${address}; ${address};`
        : `auto& ${name} = *(${type}*)${address};`;
    });
  }

  outsideFunctions({ span, head, namespaces }: Declaration): void {
    this.#rewrite([head, span[1] - 1], (name, type, site) => {
      const key = [...namespaces, name].join('::');
      if (this.#declared.has(key)) return '';
      this.#declared.add(key);
      const reference = `static thread_local auto& ${name} = *(${type}*)kw_cpu::`;
      return site
        ? `static int ${site}_added = kw_cpu::share_in_every_block(${site}); ${reference}shared_address_of(${site});`
        : `${reference}dynamic_shared(nullptr);`;
    });
  }

  #keepDeclaredType(name: string, [from, to]: Span): void {
    const { tokens } = this.edits;
    for (let i = from; i < to; i++) {
      if (tokens.at(i) !== 'decltype' || tokens.text(tokens.inside(i + 1)) !== name) continue;
      this.edits.replace(i, 'std::remove_reference_t<decltype');
      this.edits.replace(i + 3, ')>');
    }
  }

  /** `end` is the semicolon. `bind` declares one name; its `site` is null for dynamic memory. */
  #rewrite(
    [start, end]: Span,
    bind: (name: string, type: string, site: string | null) => string,
  ): void {
    const { edits } = this;
    const { tokens } = edits;
    const holder = `kw_shared_${this.#count++}`;
    const names = declaredNames(tokens, [start, end]);
    const dynamic = tokens.find([start, end], 'extern') < end;
    for (let i = start; i < end; i = tokens.after(i)) {
      if (/^(__shared__|static|extern)$/.test(tokens.at(i))) edits.replace(i, '');
      if (tokens.at(i) === 'alignas' || tokens.at(i) === '__attribute__')
        edits.replaceAll([i, tokens.after(i + 1)]);
    }
    const bound = names.map((at) => {
      const name = tokens.at(at);
      const own = `${holder}_${name}`;
      edits.replace(at, own);
      if (dynamic) return bind(name, own, null);
      const type = `decltype(${holder}::${own})`;
      return `static kw_cpu::SharedSite ${own} = kw_cpu::site_for<${type}>("${name}"); ${bind(name, type, own)}`;
    });
    edits.before(start, dynamic ? 'typedef ' : `struct ${holder} { `);
    edits.after(end, `${dynamic ? '' : ' };'} ${bound.join(' ')}`);
  }
}
