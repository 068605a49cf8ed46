/**
 * Seals and verifies labelseal envelopes. Data whose label is missing, or cannot be
 * verified, is TOP: only a label that is present, empty and signed means clean.
 *
 *     const envelope = seal(key, { tool, nonce, parts: [{ label: Label.from(["web"]), content }] });
 *     const { label, parts } = verify(envelope, Trust.load(trustFile, pin), { tool, nonce });
 *
 * @module
 */

export { digest } from "./bytes.js";
export type { Source } from "./claims.js";
export { readPrivateKey } from "./keyfile.js";
export { Label, type LabelJSON } from "./label.js";
export { type SealOptions, seal, type ToolResult } from "./seal.js";
export { Trust } from "./trust.js";
export { type Call, type Part, type Reason, type Result, type VerifyOptions, verify } from "./verify.js";
