// Package interop tests our signed objects against an independent COSE
// library, github.com/veraison/go-cose. It is in this module so that the main
// one does not depend on that library.
package interop
