goal: |
  The cache evicts entries that are in use. It must evict the one least recently read or written. Writing to a key
  that is there replaces its value and evicts nothing. A cache of capacity 0 keeps nothing.
needs: go version
files:
  go.mod: |
    module cache

    go 1.21
  cache.go: |
    package cache

    type Cache struct {
    	capacity int
    	order    []string
    	values   map[string]int
    }

    func New(capacity int) *Cache {
    	return &Cache{capacity: capacity, values: map[string]int{}}
    }

    // Get returns -1 for a key that is not there.
    func (c *Cache) Get(key string) int {
    	if value, ok := c.values[key]; ok {
    		return value
    	}
    	return -1
    }

    func (c *Cache) Put(key string, value int) {
    	if len(c.order) == c.capacity {
    		delete(c.values, c.order[0])
    		c.order = c.order[1:]
    	}
    	c.order = append(c.order, key)
    	c.values[key] = value
    }
  cache_test.go: |
    package cache

    import (
    	"fmt"
    	"testing"
    )

    func TestBasic(t *testing.T) {
    	same := func(got any, want string) {
    		if fmt.Sprint(got) != want {
    			t.Errorf("got %v, want %s", got, want)
    		}
    	}
    	c := New(2)
    	c.Put("a", 1)
    	c.Put("b", 2)
    	c.Get("a")
    	c.Put("c", 3)
    	same([]int{c.Get("a"), c.Get("b")}, "[1 -1]")
    }
checks: go test -vet=off ./...
hiddenChecks: |
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cp go.mod ./*.go "$scratch" && cd "$scratch" && cat >hidden_test.go <<'END' && go test -vet=off -run Hidden
  package cache

  import (
  	"fmt"
  	"testing"
  )

  func TestHidden(t *testing.T) {
  	same := func(got any, want string) {
  		if fmt.Sprint(got) != want {
  			t.Errorf("got %v, want %s", got, want)
  		}
  	}
  	c := New(3)
  	for value, key := range []string{"a", "b", "c", "b", "b", "a"} {
  		c.Put(key, value)
  	}
  	c.Get("absent")
  	c.Put("d", 9)
  	same([]int{c.Get("a"), c.Get("b"), c.Get("c"), c.Get("d")}, "[5 4 -1 9]")
  	none := New(0)
  	none.Put("a", 1)
  	same(none.Get("a"), "-1")
  }
  END
solution:
  cache.go: |
    package cache

    import "slices"

    type Cache struct {
    	capacity int
    	order    []string
    	values   map[string]int
    }

    func New(capacity int) *Cache {
    	return &Cache{capacity: capacity, values: map[string]int{}}
    }

    // Get returns -1 for a key that is not there.
    func (c *Cache) Get(key string) int {
    	if value, ok := c.values[key]; ok {
    		c.touch(key)
    		return value
    	}
    	return -1
    }

    func (c *Cache) Put(key string, value int) {
    	c.touch(key)
    	c.values[key] = value
    	if len(c.order) > c.capacity {
    		delete(c.values, c.order[0])
    		c.order = c.order[1:]
    	}
    }

    func (c *Cache) touch(key string) {
    	c.order = append(slices.DeleteFunc(c.order, func(it string) bool { return it == key }), key)
    }
