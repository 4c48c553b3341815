package configs_test

import (
	"fmt"
	"log"

	"github.com/shuffled/shuffled/configs"
)

// A flag beats the file, and an address without a port gets the usual one.
func ExampleLoad() {
	config, err := configs.Load(map[string][]string{"config": {"example.yaml"}, "memory": {"1GiB"}, "join": {"a, b", "c:7441"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(config.Memory, config.Join, config.Job["reducers"])

	_, err = configs.Load(map[string][]string{"slots": {"many"}})
	fmt.Println(err)
	// Output:
	// 1073741824 [a:7440 b:7440 c:7441] 2
	// --slots: "many" is not a whole number from 1 to 4096
}
