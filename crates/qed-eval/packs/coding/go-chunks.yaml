goal: |
  `Split` drops the last items when they do not fill a chunk. They must form a shorter one. Appending to a chunk must
  never overwrite the next chunk or anything else in the caller's array. With no items, or a size under 1, there are
  no chunks.
needs: go version
files:
  go.mod: |
    module chunks

    go 1.21
  chunks.go: |
    package chunks

    func Split(items []int, size int) [][]int {
    	var chunks [][]int
    	for start := 0; start+size <= len(items); start += size {
    		chunks = append(chunks, items[start:start+size])
    	}
    	return chunks
    }
  chunks_test.go: |
    package chunks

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
    	same(Split([]int{1, 2, 3}, 2), "[[1 2] [3]]")
    }
checks: go test -vet=off ./...
hiddenChecks: |
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cp go.mod ./*.go "$scratch" && cd "$scratch" && cat >hidden_test.go <<'END' && go test -vet=off -run Hidden
  package chunks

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
  	items := []int{1, 2, 3, 4, 5, 6}
  	parts := Split(items[:5], 2)
  	for _, part := range parts {
  		_ = append(part, 0)
  	}
  	same(parts, "[[1 2] [3 4] [5]]")
  	same(items, "[1 2 3 4 5 6]")
  	same(Split(items, -1), "[]")
  	same(Split(nil, 3), "[]")
  	same(Split(items, 9), "[[1 2 3 4 5 6]]")
  }
  END
solution:
  chunks.go: |
    package chunks

    func Split(items []int, size int) [][]int {
    	var chunks [][]int
    	for start := 0; size > 0 && start < len(items); start += size {
    		end := start + min(size, len(items)-start)
    		chunks = append(chunks, items[start:end:end])
    	}
    	return chunks
    }
