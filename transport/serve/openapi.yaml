openapi: 3.1.0
info:
  title: labelseal
  version: "1"
  description: |
    The steps of a guard, for a runtime in any language. `envelope-tool serve` offers them.

    On stdio, a request is the line `{"id": NUMBER, "op": OPERATION, "body": REQUEST}`. Its answer is the line
    `{"id": NUMBER, "body": RESPONSE}` or `{"id": NUMBER, "error": Failure}`. Answers come in any order.
    A request can join a trace with a W3C `traceparent`, as a member of that line or as an HTTP header.

    A request with a member that is not listed here is refused. A step lives in the process that began it, so behind a
    load balancer a caller must stay with one replica until the step has its reply. All else is in the database.
security:
  - token: []
paths:
  /v1/hello:
    post:
      summary: Agree on the protocol. Send this first, and run no tool if it fails.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/HelloRequest"}}}}
      responses:
        "200":
          description: The program speaks this protocol.
          content: {application/json: {schema: {$ref: "#/components/schemas/HelloResponse"}}}
        default: {$ref: "#/components/responses/Failed"}
  /v1/tools:
    post:
      summary: Learn what to tell the model about its tools.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ToolsRequest"}}}}
      responses:
        "200":
          description: Notes, and the guard's own tools.
          content: {application/json: {schema: {$ref: "#/components/schemas/ToolsResponse"}}}
        default: {$ref: "#/components/responses/Failed"}
  /v1/open:
    post:
      summary: Start or resume a conversation, before its model is given the history.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/OpenRequest"}}}}
      responses:
        "200":
          description: The history is accounted for.
          content: {application/json: {schema: {$ref: "#/components/schemas/OpenResponse"}}}
        default: {$ref: "#/components/responses/Failed"}
  /v1/admit:
    post:
      summary: Take in something that the model sees, and that came from no step. It starts a session if there is none.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/AdmitRequest"}}}}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failed"}
  /v1/check:
    post:
      summary: Check all the calls of one model turn together. That spends their plans and approvals.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/CheckRequest"}}}}
      responses:
        "200":
          description: A step for each call, in order.
          content: {application/json: {schema: {$ref: "#/components/schemas/CheckResponse"}}}
        default: {$ref: "#/components/responses/Failed"}
  /v1/next:
    post:
      summary: Say that a step has been done, and get the next. This records a result, and answers a question.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/NextRequest"}}}}
      responses:
        "200":
          description: What to do next.
          content: {application/json: {schema: {$ref: "#/components/schemas/Step"}}}
        default: {$ref: "#/components/responses/Failed"}
  /v1/drop:
    post:
      summary: Give up on steps. One that is left for a day is dropped by itself.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/DropRequest"}}}}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failed"}
  /v1/answer:
    post:
      summary: Check the model's final text against the sink `answer`, and fill in its references.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/AnswerRequest"}}}}
      responses:
        "200":
          description: A step that says ask or reply. Unless it has failed, the reply's text is for the user.
          content: {application/json: {schema: {$ref: "#/components/schemas/Step"}}}
        default: {$ref: "#/components/responses/Failed"}
  /v1/fork:
    post:
      summary: Start a conversation that has another's context and results.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ForkRequest"}}}}
      responses:
        "200":
          description: The fork.
          content: {application/json: {schema: {$ref: "#/components/schemas/Named"}}}
        default: {$ref: "#/components/responses/Failed"}
  /v1/end:
    post:
      summary: Forget a conversation. A history that holds its results is then TOP.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/EndRequest"}}}}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failed"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "The shared token, or with --oidc-issuer a user's JWT."}
  responses:
    Done:
      description: It is recorded.
      content: {application/json: {schema: {$ref: "#/components/schemas/Nothing"}}}
    Failed:
      description: |
        Run no tool, and show no result. The status is 400, 403 for `forbidden`, 404 for `unknown`, or 503 for
        `unavailable`. The listener's own 401, 403 and 503 have a JSON-RPC error, whose code is a number.
      content: {application/json: {schema: {$ref: "#/components/schemas/FailureResponse"}}}
  schemas:
    Nothing: {type: object, properties: {}}
    FailureResponse:
      type: object
      required: [error]
      properties:
        error: {$ref: "#/components/schemas/Failure"}
    Failure:
      type: object
      required: [code, message]
      properties:
        code: {type: string, enum: [forbidden, invalid, protocol, unknown, unavailable]}
        message: {type: string}
    Label:
      description: '"TOP", a list of taints, or {"taints": [...], "readers": [...] or "*"}.'
      type: [string, array, object]
    User:
      type: string
      minLength: 1
      description: |
        Whom the conversation serves, fixed at its start. A later request that names another user, or none, is
        `forbidden`. With a JWT the user is its subject and need not be named, and each user's conversations have
        names of their own.
    Groups:
      type: array
      items: {type: string}
      description: The user's groups, without "group:". Send them with each request. With a JWT, only it gives them.
    HelloRequest:
      type: object
      required: [protocol]
      properties:
        protocol: {type: integer, description: "The one that the caller speaks. This file describes 1."}
    HelloResponse:
      type: object
      required: [protocol, version]
      properties:
        protocol: {type: integer}
        version: {type: string, description: "The program's release."}
    ToolsRequest:
      type: object
      required: [names]
      properties:
        names:
          type: array
          items: {type: string}
          description: The caller's tools, as the model knows them. In the policy, each `__` is a `/`.
        reader: {type: boolean, description: The caller has a second model.}
    ToolsResponse:
      type: object
      required: [notes, tools]
      properties:
        notes:
          type: object
          additionalProperties: {type: string}
          description: What to add to a tool's description, by its name.
        tools:
          type: array
          items: {$ref: "#/components/schemas/Definition"}
          description: Tools to offer as well. Check their calls like any other; they never say run.
    Definition:
      type: object
      required: [name, description, schema]
      properties:
        name: {type: string}
        description: {type: string}
        schema: {type: object, description: The JSON Schema of the arguments.}
    History:
      type: object
      required: [results]
      properties:
        results:
          type: array
          items: {$ref: "#/components/schemas/PastResult"}
          description: Each tool result that the model is given. One that the session does not remember makes it TOP.
        partial:
          type: boolean
          description: |
            The model has been given more than can be listed, as with a summary, or a history that its provider keeps.
            Unless the session was there for that, it is TOP.
    PastResult:
      type: object
      required: [sha256]
      properties:
        tool: {type: string, description: Only to explain a denial.}
        sha256: {type: string, description: "Of the result's text in UTF-8, in hexadecimal."}
    OpenRequest:
      type: object
      required: [conversation, history]
      properties:
        user: {$ref: "#/components/schemas/User"}
        groups: {$ref: "#/components/schemas/Groups"}
        conversation:
          type: string
          description: Any text. It is the session's name if it can be one, and is hashed otherwise.
        history: {$ref: "#/components/schemas/History"}
        hosted: {type: array, items: {type: string}, description: "The tools that the model's provider would run."}
    OpenResponse:
      type: object
      required: [session, withheld]
      properties:
        session: {type: string, description: "Its name, as commands take it."}
        withheld:
          type: object
          additionalProperties: {type: string}
          description: The hosted tools that must not be offered in this request, each with the reason.
    AdmitRequest:
      type: object
      required: [conversation, origin]
      properties:
        user: {$ref: "#/components/schemas/User"}
        groups: {$ref: "#/components/schemas/Groups"}
        conversation: {type: string}
        origin: {type: string, description: "Where it came from, spelled like a tool's name."}
        label:
          $ref: "#/components/schemas/Label"
          description: Without it, the label is the one that the policy gives the origin's results, or else TOP.
        sha256: {type: string, description: "Set if it will be in the history as a tool's result."}
    CheckRequest:
      type: object
      required: [conversation, calls]
      properties:
        user: {$ref: "#/components/schemas/User"}
        groups: {$ref: "#/components/schemas/Groups"}
        conversation: {type: string}
        history:
          $ref: "#/components/schemas/History"
          description: As for open. Without it, a conversation that has no session is TOP.
        calls: {type: array, maxItems: 1024, items: {$ref: "#/components/schemas/Call"}}
        reader: {type: boolean, description: The caller has a second model.}
        forget:
          type: boolean
          description: No history will list these replies, so do not remember them. That saves a write for each.
        wait:
          type: number
          minimum: 0
          description: |
            For how many seconds a call may wait for an approver. Its step says wait until then, and goes on to run
            or to a refusal once they answer. If nobody has by then, it says ask.
    Call:
      type: object
      required: [name, arguments]
      properties:
        name: {type: string}
        arguments: {type: string, description: "JSON text, as the model wrote it."}
        now: {type: boolean, description: "The caller is about to make this call, so its step need not say wait."}
    CheckResponse:
      type: object
      required: [steps]
      properties:
        steps: {type: array, items: {$ref: "#/components/schemas/Step"}}
    Step:
      type: object
      required: [do]
      properties:
        id: {type: string, description: For next. A step that says reply is the last and has none.}
        do:
          type: string
          enum: [wait, run, consult, ask, reply]
          description: |
            wait: send next, with nothing else, when you are about to make the call.
            run: run the tool, and send its result. You may be told to run it again.
            consult: ask the second model, and send its answer as a result.
            ask: put this to a person, and send the answer.
            reply: give this to the model.
        review: {type: string, description: "With wait: the review that the call waits for."}
        seconds: {type: number, description: "With a review: sleep this long before you send next."}
        run: {$ref: "#/components/schemas/Run"}
        consult: {$ref: "#/components/schemas/Consult"}
        ask: {$ref: "#/components/schemas/Ask"}
        reply: {$ref: "#/components/schemas/Reply"}
    Run:
      type: object
      required: [arguments, nonce, meta]
      properties:
        arguments: {type: string, description: "The JSON text that was checked, with references resolved. Use these."}
        nonce: {type: string, description: "For a signed HTTP tool: the value of the header Labelseal-Nonce."}
        meta: {type: object, description: "For an MCP tool: members to send in _meta."}
        holds: {type: boolean, description: "The result may be kept from the model, so pass on nothing of it early."}
    Consult:
      type: object
      required: [question, texts]
      properties:
        question: {type: string}
        texts: {type: array, items: {type: string}}
    Ask:
      type: object
      required: [tool, text]
      properties:
        tool: {type: string}
        text: {type: string, description: Only for a person. It can hold what the model has not read.}
        repeatable: {type: boolean, description: The user may be offered yes-for-session.}
        review: {type: string, description: "The review that an approver must sign. A yes only looks again for that."}
    Reply:
      type: object
      required: [text]
      properties:
        text: {type: string, description: "What the model is given. The session remembers it."}
        verbatim: {type: boolean, description: "The text is left empty, since it is the same as the result's."}
        notice:
          type: string
          description: Words for the model, to append to the text as they are. The session remembers it both ways.
        failed: {type: boolean, description: "The call was not made, or the tool reported an error."}
        denial: {$ref: "#/components/schemas/Denial"}
    Denial:
      type: object
      description: For the program and for people. It can hold a tool's words, so keep it from the model.
      required: [id, tool, reason, causes, explanation]
      properties:
        id: {type: string}
        tool: {type: string}
        reason: {type: string, description: "As in docs/reasons.md, such as top or tainted."}
        causes: {type: array, items: {$ref: "#/components/schemas/Cause"}}
        explanation: {type: string}
        review: {type: string, description: The id under which the call still waits for a person.}
        rejected: {type: boolean, description: A person has refused this call.}
    Cause:
      type: object
      required: [tool, label]
      properties:
        tool: {type: string}
        label: {$ref: "#/components/schemas/Label"}
        why: {type: string, description: "Why the label is TOP, such as absent or unrecorded."}
    NextRequest:
      type: object
      required: [step]
      properties:
        step: {type: string}
        result: {$ref: "#/components/schemas/Result"}
        answer:
          type: string
          enum: ["no", "yes", yes-for-session, later]
          description: With later, the step ends with its denial.
        key:
          type: string
          description: |
            For a runtime that interrupts its run. Answer later, with a key such as the call's id. On resuming, in any
            process, check the call again, and send the user's answer with the same key. A yes then counts once, and
            only if the question is still the one that was shown. Otherwise the step asks again.
    Result:
      type: object
      description: It has exactly one of text, http and mcp. If nothing at all came back, it has only failed.
      properties:
        text: {type: string}
        http: {$ref: "#/components/schemas/HttpResult"}
        mcp: {$ref: "#/components/schemas/McpResult"}
        failed: {type: boolean, description: The text is an error's.}
        label: {$ref: "#/components/schemas/Label", description: "It is joined to the result's, and lowers nothing."}
    HttpResult:
      type: object
      required: [body, request]
      properties:
        body: {type: string, contentEncoding: base64}
        content_type: {type: string}
        request: {type: string, description: "The request's digest, as in docs/http.md, in hexadecimal."}
        peer: {type: string, description: "Who answered, for reports."}
    McpResult:
      type: object
      required: [request, reply]
      properties:
        request: {type: object, description: The name and arguments that were sent with tools/call.}
        reply: {type: object, description: 'Either {"result": ...} or {"error": ...}, as the server sent it.'}
    DropRequest:
      type: object
      required: [steps]
      properties:
        steps: {type: array, items: {type: string}}
    AnswerRequest:
      type: object
      required: [conversation, text]
      properties:
        user: {$ref: "#/components/schemas/User"}
        groups: {$ref: "#/components/schemas/Groups"}
        conversation: {type: string}
        text: {type: string}
        to: {type: array, items: {type: string}, description: "Who will see it. With nobody named, everyone."}
        wait: {type: number, minimum: 0, description: As for check.}
    ForkRequest:
      type: object
      required: [name]
      properties:
        user: {$ref: "#/components/schemas/User"}
        groups: {$ref: "#/components/schemas/Groups"}
        conversation: {type: string, description: The parent. The fork then has the name that is given.}
        step:
          type: string
          description: |
            In place of conversation: a step that said run, whose tool is a subagent. The fork also gets the labels of
            what the call passes by reference, and the call's result gets all that the fork has read.
        name:
          type: string
          description: With a step, a key such as the call's id. If the fork exists, it gains the parent's context.
    EndRequest:
      type: object
      required: [conversation]
      properties:
        user: {$ref: "#/components/schemas/User"}
        groups: {$ref: "#/components/schemas/Groups"}
        conversation: {type: string}
    Named:
      type: object
      required: [conversation]
      properties:
        conversation: {type: string}
