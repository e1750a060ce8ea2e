import { randomUUID } from 'node:crypto';
import { appendFileSync, chmodSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Piece } from './protocol.ts';

/** Receives files, one after another. Each takes its place whole or not at all. */
export class Inbox implements Disposable {
  #draft: string | undefined;

  /** Whether the file is now whole. */
  take({ base64, mode }: Piece, path: string): boolean {
    if (!this.#draft) mkdirSync(dirname(path), { recursive: true });
    this.#draft ??= join(dirname(path), `.kw-${randomUUID()}`);
    appendFileSync(this.#draft, Buffer.from(base64, 'base64'));
    if (mode === undefined) return false;
    chmodSync(this.#draft, mode & 0o755);
    renameSync(this.#draft, path);
    this.#draft = undefined;
    return true;
  }

  [Symbol.dispose](): void {
    if (this.#draft) rmSync(this.#draft, { force: true });
  }
}
