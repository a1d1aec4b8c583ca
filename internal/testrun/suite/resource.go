package suite

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gpuci/gpuci/internal/document"
)

// A CTest test may ask, through RESOURCE_GROUPS, for slots of things such as network cards or
// licences. A resource specification file lists what the machine has, and the test learns what it
// was given from CTEST_RESOURCE_GROUP_* variables. Requirements for GPUs are left out, because
// gpuci measures those and chooses the cards itself.

// requirement asks for some slots, all on one resource of a type.
type requirement struct {
	Type  string `json:".type"`
	Slots int
}

type resourceGroup struct{ Requirements []requirement }

func isGPU(r requirement) bool { return r.Type == "gpus" || r.Type == "gpu" }

// setResourceGroups keeps the groups, without their GPUs, if anything else is left in them.
func (t *Test) setResourceGroups(groups []resourceGroup) {
	for i := range groups {
		groups[i].Requirements = slices.DeleteFunc(groups[i].Requirements, isGPU)
		for _, r := range groups[i].Requirements {
			if t.Resources == nil {
				t.Resources, t.resourceGroups = map[string]int{}, groups
			}
			t.Resources[r.Type] += r.Slots
		}
	}
}

// Capacity returns the slots that the machine has of each type in the tests' Resources. A type is
// missing if its slots are not known before the run.
func Capacity(tests []Test) map[string]int {
	capacity := map[string]int{}
	if i := slices.IndexFunc(tests, func(t Test) bool { return t.pool != nil }); i >= 0 {
		pool := tests[i].pool
		pool.mu.Lock()
		defer pool.mu.Unlock()
		for kind, resources := range pool.resources {
			for _, r := range resources {
				capacity[kind] += r.slots
			}
		}
	}
	return capacity
}

type resource struct {
	id          string
	slots, used int
}

// resourcePool hands out the resources of one specification file to the tests of one run.
type resourcePool struct {
	path string

	mu        sync.Mutex
	resources map[string][]*resource // By type; nil until the file is read.
	released  chan struct{}          // Closed, and replaced, whenever slots come back.
}

// load reads the file once. A fixture may write it during the run.
func (p *resourcePool) load() error {
	if p.resources != nil {
		return nil
	}
	text, err := document.ReadText(p.path)
	if err != nil {
		return err
	}
	var spec struct {
		Local []map[string][]struct {
			ID    string
			Slots *int
		}
	}
	if err := json.Unmarshal(text, &spec); err != nil {
		return fmt.Errorf("%s is not a CTest resource specification: %w", p.path, err)
	}
	if len(spec.Local) != 1 {
		return fmt.Errorf(`%s is not a CTest resource specification: "local" must hold one object`, p.path)
	}
	p.resources, p.released = map[string][]*resource{}, make(chan struct{})
	for kind, entries := range spec.Local[0] {
		for _, entry := range entries {
			r := &resource{id: entry.ID, slots: 1}
			if entry.Slots != nil {
				r.slots = *entry.Slots
			}
			p.resources[kind] = append(p.resources[kind], r)
		}
	}
	return nil
}

// claim is a requirement of one group, and the resource that meets it.
type claim struct {
	requirement
	group int
	on    *resource
}

// acquire waits until all the groups can be met at once. It returns the variables that describe
// them to the test, and a function that gives them back.
func (p *resourcePool) acquire(ctx context.Context, groups []resourceGroup) (env []string, release func(), err error) {
	var claims []*claim
	for i, group := range groups {
		for _, r := range group.Requirements {
			claims = append(claims, &claim{requirement: r, group: i})
		}
	}
	for {
		released, err := p.try(claims)
		if err != nil {
			return nil, nil, err
		}
		if released == nil {
			return describeClaims(claims, len(groups)), sync.OnceFunc(func() { p.release(claims) }), nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
}

// try meets the claims, or returns the channel to wait on before the next try.
func (p *resourcePool) try(claims []*claim) (<-chan struct{}, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.load(); err != nil {
		return nil, err
	}
	largestFirst := slices.SortedStableFunc(slices.Values(claims), func(a, b *claim) int { return b.Slots - a.Slots })
	if place(largestFirst, p.resources) {
		return nil, nil
	}
	for _, resources := range p.resources {
		if slices.ContainsFunc(resources, func(r *resource) bool { return r.used > 0 }) {
			return p.released, nil
		}
	}
	return nil, fmt.Errorf("its RESOURCE_GROUPS ask for more than %s has", p.path)
}

// place finds a resource for every claim, by backtracking, and changes nothing if there is no way.
// Like ctest, it tries the resource with the most free slots first.
func place(claims []*claim, resources map[string][]*resource) bool {
	if len(claims) == 0 {
		return true
	}
	c := claims[0]
	free := func(r *resource) int { return r.slots - r.used }
	candidates := slices.SortedStableFunc(slices.Values(resources[c.Type]), func(a, b *resource) int { return free(b) - free(a) })
	// Two resources with as many free slots lead to the same outcome, so one of them is enough.
	for _, r := range slices.CompactFunc(candidates, func(a, b *resource) bool { return free(a) == free(b) }) {
		if free(r) < c.Slots {
			break
		}
		c.on, r.used = r, r.used+c.Slots
		if place(claims[1:], resources) {
			return true
		}
		r.used -= c.Slots
	}
	return false
}

func (p *resourcePool) release(claims []*claim) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range claims {
		c.on.used -= c.Slots
	}
	close(p.released)
	p.released = make(chan struct{})
}

// describeClaims spells the claims as ctest does.
func describeClaims(claims []*claim, groups int) []string {
	byGroup := make([]map[string][]string, groups)
	for _, c := range claims {
		if byGroup[c.group] == nil {
			byGroup[c.group] = map[string][]string{}
		}
		byGroup[c.group][c.Type] = append(byGroup[c.group][c.Type], fmt.Sprintf("id:%s,slots:%d", c.on.id, c.Slots))
	}
	env := []string{"CTEST_RESOURCE_GROUP_COUNT=" + strconv.Itoa(groups)}
	for i, byType := range byGroup {
		prefix, kinds := "CTEST_RESOURCE_GROUP_"+strconv.Itoa(i), slices.Sorted(maps.Keys(byType))
		env = append(env, prefix+"="+strings.Join(kinds, ","))
		for _, kind := range kinds {
			env = append(env, prefix+"_"+strings.ToUpper(kind)+"="+strings.Join(byType[kind], ";"))
		}
	}
	return env
}
