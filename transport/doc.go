// Package transport holds the ways that labels reach real tools: httpseal for
// HTTP, and mcpseal, sidecar and gateway for MCP. It has no code of its own, only
// tests that run the command between the official clients and servers.
package transport
