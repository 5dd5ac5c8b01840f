goal: |
  `Match` sends /apiary to the route /api. A route matches only whole segments at the start of the path, and the
  longest one wins. A slash at the end of a route changes nothing, / matches every path, and the query is ignored.
  Return the route as it was written, or "" if none matches.
needs: go version
files:
  go.mod: |
    module router

    go 1.21
  router.go: |
    package router

    import "strings"

    func Match(routes []string, path string) string {
    	for _, route := range routes {
    		if strings.HasPrefix(path, route) {
    			return route
    		}
    	}
    	return ""
    }
  router_test.go: |
    package router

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
    	same(Match([]string{"/api", "/"}, "/apiary"), "/")
    }
checks: go test -vet=off ./...
hiddenChecks: |
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cp go.mod ./*.go "$scratch" && cd "$scratch" && cat >hidden_test.go <<'END' && go test -vet=off -run Hidden
  package router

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
  	routes := []string{"/", "/api", "/api/users/", "/a"}
  	same(Match(routes, "/api/users"), "/api/users/")
  	same(Match(routes, "/api/users/7"), "/api/users/")
  	same(Match(routes, "/api/usersx"), "/api")
  	same(Match(routes, "/api?next=/api/users"), "/api")
  	same(Match(routes, "/"), "/")
  	same(Match(routes[1:], "/b"), "")
  }
  END
solution:
  router.go: |
    package router

    import "strings"

    func Match(routes []string, path string) string {
    	path, _, _ = strings.Cut(path, "?")
    	best, length := "", 0
    	for _, route := range routes {
    		prefix := strings.TrimSuffix(route, "/") + "/"
    		if strings.HasPrefix(path+"/", prefix) && len(prefix) > length {
    			best, length = route, len(prefix)
    		}
    	}
    	return best
    }
