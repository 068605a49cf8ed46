// What handlers and middleware say of the result that is being made.

import { AsyncLocalStorage } from "node:async_hooks";
import { equal } from "../src/bytes.js";
import type { Claims } from "../src/claims.js";
import { joinAll, Label } from "../src/label.js";
import { must } from "../src/shape.js";

const storage = new AsyncLocalStorage<Statement | undefined>();

/** The labels that one middleware has for one result. With none, the result is TOP. */
export class Statement {
  readonly outer = current();
  /** Of nested middleware, the outermost that saw the nonce signs. */
  readonly signer: Statement | undefined;
  sanitizer: Claims["sanitizer"];

  readonly #nonce: Uint8Array | undefined;
  readonly #labels: Label[];
  readonly #blockLabels = new Map<string, Label>();
  readonly #inner: Statement[] = [];
  #isClosed = false;

  constructor(label: Label | undefined, nonce: Uint8Array | undefined) {
    const around = this.outer?.signer;
    this.signer = nonce && !(around && equal(nonce, around.#nonce)) ? this : around;
    this.#nonce = nonce;
    this.#labels = label ? [label] : [];
    if (around) this.outer!.#inner.push(this);
  }

  /** Whether a label that is added now would miss the seal. */
  get isClosed(): boolean {
    return this.signer ? this.signer.#isClosed : false;
  }

  run<T>(handler: () => T): T {
    return storage.run(this, handler);
  }

  add(label: Label): void {
    this.#labels.push(label);
  }

  addBlock(label: Label): void {
    this.#blockLabels.set(label.toString(), label);
  }

  /**
   * The label of the whole result, after which no more can be said. A block's label counts for the
   * whole unless it is in `onBlocks`, since the block's text may have been moved.
   */
  close(onBlocks: readonly Label[] = []): Label {
    this.#isClosed = true;
    return this.#read(new Set(onBlocks.map(String)));
  }

  #read(onBlocks: ReadonlySet<string>): Label {
    const said = [...this.#labels, ...this.#inner.map((inner) => inner.#read(onBlocks))];
    const moved = [...this.#blockLabels].filter(([name]) => !onBlocks.has(name)).map(([, label]) => label);
    return said.length === 0 ? Label.TOP : joinAll([...said, ...moved]);
  }
}

/** For a guarded tool. A server that signs around it must not take its silence for a label. */
export function apart(): Statement {
  return storage.run(undefined, () => new Statement(Label.BOTTOM, new Uint8Array()));
}

/** A callback can outlive the request that started it, so a closed statement is passed over. */
export function current(): Statement | undefined {
  const statement = storage.getStore();
  return statement?.isClosed ? undefined : statement;
}

/** The statements of the running request, innermost first, closed or not. */
export function* enclosing(): Generator<Statement> {
  for (let statement = storage.getStore(); statement; statement = statement.outer) yield statement;
}

/**
 * Joins `label` into that of the result which the running handler is making. It never lowers a label.
 * It throws where the label would be lost: outside the middleware, or once the result has been signed.
 */
export function addLabel(label: Label): void {
  const statement = current();
  must(statement !== undefined, "addLabel was called outside a request that labelseal is signing, or a guarded tool");
  statement.add(checked(label));
}

/** A missing label is TOP. */
export function checked(label: Label | undefined): Label {
  must(label == null || label instanceof Label, "a label must come from Label.from");
  return label ?? Label.TOP;
}
