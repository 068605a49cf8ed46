// What a guard throws, and what it asks.

import { Label } from "../src/label.js";
import type { Denial } from "./api.js";

/** The guard could not do its work. No tool was run unchecked, and no result was shown unlabelled. */
export class GuardError extends Error {
  override name = "GuardError";
}

/** A result that stands in the way of a call. */
export interface Cause {
  readonly tool: string;
  readonly label: Label;
  /** Why the label is TOP, if it is. */
  readonly why?: string;
}

/** The policy stopped a call. Its message is safe to show to a model, and the rest is for people. */
export class DeniedError extends Error {
  override name = "DeniedError";
  readonly id: string;
  readonly tool: string;
  /** As in docs/reasons.md. */
  readonly reason: string;
  /** The id under which the call still waits for a person. */
  readonly review: string | undefined;
  /** A person has refused this call. */
  readonly rejected: boolean;
  readonly #denial: Denial;

  /** @internal */
  constructor(text: string, denial: Denial) {
    super(text);
    [this.id, this.tool, this.reason, this.#denial] = [denial.id, denial.tool, denial.reason, denial];
    [this.review, this.rejected] = [denial.review, !!denial.rejected];
  }

  // These two can hold a tool's words. As getters, they stay out of the error's JSON.
  get explanation(): string {
    return this.#denial.explanation;
  }

  get causes(): Cause[] {
    return this.#denial.causes.map((cause) => ({ ...cause, label: Label.from(cause.label) }));
  }

  /** A framework shows this to the model, and the session knows the message alone. */
  override toString(): string {
    return this.message;
  }
}

/** A call was stopped by data that is TOP: its label is missing or forged. That is usually a fault to mend. */
export class UnlabeledError extends DeniedError {
  override name = "UnlabeledError";
}

/** A call that waits for a person. */
export interface Question {
  readonly tool: string;
  /** It can hold what the model has not read, so keep it from the model. */
  readonly text: string;
  /** The user may answer "yes-for-session". */
  readonly repeatable?: boolean;
  /** The review that an approver must sign. No answer stands in for that. */
  readonly review?: string;
}
