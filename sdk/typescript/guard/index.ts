/**
 * Guards an agent's plain functions. The policy is enforced by `envelope-tool serve`, which the guard starts.
 *
 *     const tools = (await new Guard("policy.yaml").start()).wrap({ fetchPage, shell });
 *
 * @module
 */

export { addLabel } from "../integrations/statement.js";
export { type Cause, DeniedError, GuardError, type Question, UnlabeledError } from "./errors.js";
export { type Conversation, type Definition, type Functions, Guard, type Guarded, type Reply } from "./functions.js";
export { callHttp, callMcp, type McpClient } from "./signed.js";
export type { Settings, User } from "./steps.js";
