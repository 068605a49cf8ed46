package keys_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/labelseal/labelseal/keys"
)

func Example() {
	dir, err := os.MkdirTemp("", "keys")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	key, _ := keys.Generate()
	publicPath, _ := key.Save(filepath.Join(dir, "web.jwk"))

	// The adapter follows the private file. The operator enrolls the public one.
	signer, _ := keys.Follow(filepath.Join(dir, "web.jwk"))
	public, _ := keys.LoadPublic(publicPath)
	fmt.Println(filepath.Base(publicPath), public.Ed25519().Equal(signer.Public()))
	// Output: web.pub.jwk true
}

func ExampleParsePublic() {
	public, _ := keys.ParsePublic([]byte(`{"kty":"OKP","crv":"Ed25519","x":"11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}`))
	fmt.Println(public.ID())

	key, _ := keys.Generate()
	private, _ := key.ExportSecretJWK()
	_, err := keys.ParsePublic(private)
	fmt.Println(err)
	// Output:
	// kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k
	// invalid key: this is a private key; give the public one, such as the .pub.jwk file
}
