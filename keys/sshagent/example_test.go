package sshagent_test

import (
	"log"
	"os"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/sshagent"
)

func ExampleNew() {
	public, err := keys.LoadPublic("web.pub")
	if err != nil {
		log.Fatal(err)
	}
	signer, err := sshagent.New(os.Getenv("SSH_AUTH_SOCK"), public)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := envelope.NewSealer(signer); err != nil {
		log.Fatal(err)
	}
}
