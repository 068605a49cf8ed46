package httpseal_test

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/transport/httpseal"
)

// The digests are those of docs/http.md, and come from sha256sum.
func TestRequestDigestExamples(t *testing.T) {
	r := newRig(t)
	address := r.serve(r.fixed(web, say("hello")))
	for _, example := range []struct {
		wire    string
		request *http.Request
		digest  string
	}{
		{
			"POST /fetch?lang=en HTTP/1.1\r\nHost: tools.example\r\nLabelseal-Nonce: " + nonceHex + "\r\n" +
				"Content-Type: application/json\r\nContent-Length: 15\r\n\r\n" + `{"page":"home"}`,
			r.request("POST", address+"/fetch?lang=en", `{"page":"home"}`, "Content-Type", "application/json"),
			"0359ff64f4b28cc16987d11e674a23e70c7f0c6cad12db1f07c98be1b6c80879",
		},
		{
			"GET / HTTP/1.0\r\nlabelseal-nonce:\t" + strings.ToUpper(nonceHex) + " \r\n\r\n",
			r.request("GET", address, ""),
			"4ec46170092a5072c9be329e801d163f7dad221585b2d70a7ae9d115202237dc",
		},
	} {
		conn := must(net.Dial("tcp", strings.TrimPrefix(address, "http://")))
		defer conn.Close()
		fmt.Fprint(conn, example.wire)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		r.fleet.Must(err)
		defer response.Body.Close()
		seal := must(envelope.Inspect(must(io.ReadAll(response.Body))))
		if seal.Request.String() != example.digest || hex.EncodeToString(seal.Nonce) != nonceHex {
			t.Errorf("the middleware signed %v and %x", seal.Request, seal.Nonce)
		}
		if got := must(r.client.Send(example.request, seal.Nonce)).Request; got.String() != example.digest {
			t.Errorf("the client expects %v", got)
		}
	}
}

func TestBothEndsAgreeOnAnyRequest(t *testing.T) {
	r := newRig(t)
	address := r.serve(r.fixed(web, echo))
	rapid.Check(t, func(t *rapid.T) {
		method := rapid.SampledFrom([]string{
			"GET", "POST", "PUT", "DELETE", "PATCH", "OPTIONS", "QUERY", "post",
		}).Draw(t, "method")
		target := rapid.StringMatching(`(/([a-zé .;:@+|"\[]|%2[fF]|%41){0,4}){0,3}(\?[a-zé=&;%+/?|"]{0,8})?(#x)?`).
			Draw(t, "target")
		body := string(rapid.SliceOf(rapid.Byte()).Draw(t, "body"))
		request := r.request(method, address+target, body)
		mediaType := rapid.StringMatching(`[ \ta-zé/;,=]{0,6}`)
		request.Header["Content-Type"] = rapid.SliceOfN(mediaType, 0, 2).Draw(t, "types")
		if result, err := r.do(request); err != nil || string(result.Parts()[0].Content()) != body {
			t.Fatal(err)
		}
	})
}

// FuzzRequest holds the middleware to a second reading of docs/http.md: it signs
// exactly the well-formed nonces, with the digest that the page specifies.
func FuzzRequest(f *testing.F) {
	f.Add(nonceHex, "fetch?a=b", " application/json", []byte("{}"))
	f.Add(" "+strings.Repeat("Ab", 64)+"\t", "", "", []byte{})
	f.Add(strings.Repeat("ab", 65), "", "", []byte{})
	f.Add(nonceHex+","+nonceHex, "%2f", "", []byte("\n"))
	wellFormed := regexp.MustCompile(`^[ \t]*((?:[0-9a-fA-F]{2}){16,64})[ \t]*$`)
	handler := must(httpseal.Fixed(must(envelope.NewSealer(testfleet.Key(f))), tool, web))(http.HandlerFunc(echo))
	f.Fuzz(func(t *testing.T, nonce, path, contentType string, body []byte) {
		request := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(string(body)))
		request.RequestURI = "/" + path
		request.Header = http.Header{httpseal.NonceHeader: {nonce}, "Content-Type": {contentType}}
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, request)
		seal, err := envelope.Inspect(response.Body.Bytes())
		match := wellFormed.FindStringSubmatch(nonce)
		if match == nil {
			if err == nil || response.Code != http.StatusBadRequest {
				t.Fatalf("got status %d", response.Code)
			}
			return
		}
		want := envelope.DigestOf([]byte("POST\n/" + path + "\n" +
			strings.Trim(contentType, " \t") + "\n" + string(body)))
		if err != nil || !strings.EqualFold(hex.EncodeToString(seal.Nonce), match[1]) || seal.Request != want ||
			string(seal.Contents[0]) != string(body) {
			t.Fatalf("got %+v, %v", seal.Header, err)
		}
	})
}
