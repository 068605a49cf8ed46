// Package engine tracks what an agent's model has seen, and gates its calls.
//
// The rule: a call goes out only if everything that the model has read, and
// everything that the call passes on, fits the sink. That is worked out at the
// moment of the call, from the current trust bundle, and whatever is missing
// counts as TOP.
//
//	session, err := eng.NewSession(ctx, "chat-42")
//	...
//	call, err := session.Egress(ctx, engine.Request{Tool: "web/fetch", Arguments: arguments})
//	if errors.Is(err, engine.Top) {
//		// The model has read something that nobody vouched for.
//	}
//	...
//	content, err := call.RunAndRead(ctx, fetch) // verified, and added to the context
//
// A result can also be held, with [Call.Run]. The model then gets only a
// reference, which it can pass to another tool without being tainted by it.
//
// What is safe to show the model before it reads: a [Value] as JSON, and the
// text of a [Denial] or a [Quarantined]. Labels, [Denial.Explain] and
// [Call.Arguments] can hold a peer's text, and are for people and tools.
package engine
