module github.com/labelseal/labelseal/bench

go 1.26.0

replace github.com/labelseal/labelseal => ../

require (
	github.com/fxamacker/cbor/v2 v2.10.0
	github.com/go-jose/go-jose/v4 v4.1.9
	github.com/go-json-experiment/json v1.27.2
	github.com/goccy/go-yaml v1.19.2
	github.com/secure-systems-lab/go-securesystemslib v0.11.1
	github.com/labelseal/labelseal v0.0.0-00010101000000-000000000000
	github.com/veraison/go-cose v1.3.0
	golang.org/x/crypto v0.60.0
)

require (
	filippo.io/edwards25519 v1.2.0 // indirect
	github.com/bmatcuk/doublestar/v4 v4.10.7 // indirect
	github.com/stretchr/testify v1.12.1 // indirect
	github.com/x448/float16 v0.8.4 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/text v0.44.0 // indirect
	mvdan.cc/xurls/v2 v2.7.0 // indirect
)
