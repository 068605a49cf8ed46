package listener_test

import (
	"errors"
	"fmt"

	"github.com/labelseal/labelseal/transport/listener"
)

func ExampleListen() {
	_, err := listener.Listen(listener.Config{Address: "8930"})
	fmt.Println(errors.Is(err, listener.ErrNeedsToken))
	// Output: true
}
