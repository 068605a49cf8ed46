openapi: 3.1.0
info:
  title: labelseal approvals
  version: "1"
  description: >-
    What "envelope-tool review serve" offers. Someone who is not an approver may only answer their own questions,
    and wait on their own calls. Answers may gain members. All text in a review may be an outsider's, so show it only
    as text, and never to a model.
security: [{bearer: []}]
paths:
  /auth/link:
    post:
      summary: Without OIDC, trade the printed link for a bearer token, once
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [key]
              properties:
                key: {type: string, description: What follows "#link=".}
      responses:
        "200":
          description: The token, which is good until the process ends.
          content:
            application/json:
              schema: {type: object, required: [token], properties: {token: {type: string}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/me:
    get:
      summary: Name the caller, as the audit trail would
      responses:
        "200":
          description: The caller.
          content:
            application/json:
              schema: {type: object, required: [user], properties: {user: {type: string}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/reviews:
    get:
      summary: List what the caller may answer, oldest first
      responses:
        "200":
          description: The reviews, without their content.
          content:
            application/json:
              schema:
                type: object
                required: [reviews, approver, hidden]
                properties:
                  approver: {type: boolean, description: "If false, only the caller's own questions are listed."}
                  hidden: {type: integer, description: How many more wait that this approver may not read.}
                  reviews: {type: array, items: {$ref: "#/components/schemas/Summary"}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/reviews/{id}:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      summary: Show all that an approval would let through, and the evidence
      responses:
        "200":
          description: The review.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Review"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/reviews/{id}/approve:
    parameters: [{$ref: "#/components/parameters/ID"}]
    post:
      summary: Let the call through once, or the result in
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [digest]
              properties:
                digest: {type: string, description: That of the review which the approver was shown.}
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/reviews/{id}/reject:
    parameters: [{$ref: "#/components/parameters/ID"}]
    post:
      summary: Refuse it, and take back any approval that is not yet used
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/reviews/{id}/wait:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      summary: Wait for an answer; while the state is "waiting", ask again
      parameters:
        - {name: seconds, in: query, schema: {type: integer, minimum: 0, maximum: 15, default: 15}}
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Failure"}
webhooks:
  created:
    post:
      summary: A review waits. Signed as Standard Webhooks says; a repeat has the same webhook-id.
      security: []
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Message"}
      responses:
        2XX: {description: Any other answer is retried.}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, description: "A JWT from the issuer, or else the link's token."}
  parameters:
    ID: {name: id, in: path, required: true, schema: {type: string}, description: The denial's id.}
  responses:
    Status:
      description: The review's state.
      content:
        application/json:
          schema:
            type: object
            required: [state]
            properties:
              state: {enum: [waiting, approved, rejected, lapsed], description: "Lapsed: it ended with no answer."}
    Failure:
      description: >-
        400 bad-request. 401 sign-in or link. 403 not-approver, own-call or other-site. 404 not-waiting, also for
        what the caller may not read. 409 changed or no-key. 503 bad-key or unavailable.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error:
                type: object
                required: [code, message]
                properties: {code: {type: string}, message: {type: string}}
  schemas:
    Summary:
      type: object
      required: [id, time, state, kind, tool, session]
      properties:
        id: {type: string}
        time: {type: string, format: date-time}
        state: {enum: [waiting, approved], description: An approved call is listed until it is made.}
        kind: {enum: [call, result], description: A result is one that was quarantined.}
        tool: {type: string}
        session: {type: string}
        user: {type: string, description: "The session's user, if it has one."}
    Review:
      $ref: "#/components/schemas/Summary"
      required: [reasons, parts, evidence, digest]
      properties:
        reasons: {type: array, items: {type: string}, description: "Why it was stopped, in words that may change."}
        arguments: {type: string, description: "The JSON that would be sent, with each reference resolved."}
        parts:
          description: The call's attachments, or the quarantined result.
          type: array
          items:
            type: object
            required: [content_type, content]
            properties:
              argument: {type: string}
              content_type: {type: string}
              content: {type: string, contentEncoding: base64}
        evidence:
          type: array
          items:
            type: object
            required: [tool, text]
            properties:
              tool: {type: string}
              text: {type: string, description: "What the tool returned, or empty if that was not kept."}
              omitted: {type: integer, description: How many bytes of that are left out.}
              others: {type: integer, description: How many more results of the tool are at fault.}
              shared:
                description: The pieces of the text that are also in an argument.
                type: array
                items:
                  type: object
                  required: [argument, text]
                  properties: {argument: {type: string}, text: {type: string}}
        digest: {type: string, description: Covers the call and all that is wrong with it.}
        cannot_approve: {type: string, description: "What the service lacks to approve this, if anything."}
    Message:
      type: object
      required: [type, timestamp, data]
      properties:
        type: {enum: [review.created, question.created], description: "With OIDC, a question is for its user alone."}
        timestamp: {type: string, format: date-time}
        data:
          type: object
          required: [id, url]
          properties:
            id: {type: string}
            url: {type: string, description: The review on the page.}
            user: {type: string, description: Whom a question is for.}
