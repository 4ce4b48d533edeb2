package catalyst_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"freshet/core/catalyst"
	"freshet/core/demo/standin"
)

func parse(t *testing.T, file string) catalyst.Entity {
	t.Helper()
	entity, err := catalyst.ParseEntity([]byte(file))
	check(t, err)
	return entity
}

func TestRealEntities(t *testing.T) {
	t.Parallel()
	file := string(sharedFile(t, "contents/QmQ9UorFsVTpaVpCwJZAzFyCmaGf7Ksi6aQHYTJVKyzVMh"))
	scene := parse(t, file)
	if len(scene.Content) != 4 || scene.Multiplayer || !strings.HasSuffix(file, `"metadata":`+string(scene.Metadata)+"}") {
		t.Errorf("the scene is %+v", scene)
	}
	profile := parse(t, string(sharedFile(t, "contents/QmYfCVBv7PJCcBh3AutAzNesdGZVKUEd8KCc8Jh1Y8ba4u")))
	if !slices.Equal(profile.Content, []string{"QmbNcPuVAq6Dv821kfFnyaM59Go3xCeBMnSxYRSHEpwWeF"}) || profile.Metadata != nil {
		t.Errorf("the profile is %+v", profile)
	}
}

func TestMetadataOfAnyShapeIsKeptAsWritten(t *testing.T) {
	t.Parallel()
	for _, metadata := range []string{"null", "7", `"x"`, "[]", `{"b": 1.50,"a":"<\u0000` + "\xff" + `","b":12345678901234567890}`, `{"avatars":7}`} {
		if got := parse(t, "\ufeff "+`{"type":"profile","metadata":{"a":1},"Content":1,"metadata": `+metadata+"}\r\n"); string(got.Metadata) != metadata {
			t.Errorf("got %s, want %s", got.Metadata, metadata)
		}
	}
}

func TestMultiplayerFollowsJavaScriptsTruth(t *testing.T) {
	t.Parallel()
	for want, values := range map[bool][]string{
		true:  {`"a"`, `"0"`, `"false"`, `" "`, "1", "-0.1", "1e999", "true", "[]", "{}", `0,"multiplayerId":1`},
		false: {`""`, "0", "-0", "0.0e5", "1e-999", "false", "null", `1,"multiplayerId":null`, `0,"MultiplayerId":1`},
	} {
		for _, value := range values {
			if parse(t, `{"metadata":{"multiplayerId": `+value+` }}`).Multiplayer != want {
				t.Errorf("%s is not taken as %t", value, want)
			}
		}
	}
}

var withAvatars = fmt.Sprintf(`{"type":"profile","content":[{"hash":%[1]q}],"metadata":{"avatars":[null,{"avatar":7},`+
	`{"avatar":{"snapshots":{"a":%[1]q,"b":"https://peer.example/content/contents/%[2]s","c":5,"d":"../x"}}},`+
	`{"avatar":{"snapshots":{"a":%[2]q,"b":%[3]q}}}]}}`, helloQm, helloBaf, emptySnapshot)

func TestOnlyProfilesHaveOptionalFiles(t *testing.T) {
	t.Parallel()
	if got := parse(t, withAvatars).Optional; !slices.Equal(got, []string{helloBaf, emptySnapshot}) {
		t.Errorf("got %q", got)
	}
	if got := parse(t, strings.Replace(withAvatars, "profile", "scene", 1)).Optional; got != nil {
		t.Errorf("a scene has %q", got)
	}
}

func TestUnusableEntities(t *testing.T) {
	t.Parallel()
	item := `{"hash":"` + helloQm + `"}`
	parse(t, `{"content":[`+strings.Repeat(item+",", 24_999)+item+`]}`)
	for _, c := range [][2]string{
		{"", "not a JSON object"},
		{"null", "not a JSON object"},
		{`{"content":[]`, "not valid JSON"},
		{`{}{}`, "not valid JSON"},
		{`{"metadata":` + strings.Repeat("[", 20_000), "not valid JSON"},
		{`{"content":null}`, "content has the wrong type"},
		{`{"content":{}}`, "content has the wrong type"},
		{`{"content":[{"hash":5}]}`, "content/0/hash has the wrong type"},
		{`{"content":[` + item + `,{"hash":"../x"}]}`, `content/1/hash: "../x" is not`},
		{`{"content":[` + strings.Repeat(item+",", 25_000) + item + `]}`, "content has more than 25000 items"},
	} {
		_, err := catalyst.ParseEntity([]byte(c[0]))
		mustFail(t, err, c[1])
	}
}

func FuzzParseEntity(f *testing.F) {
	f.Add([]byte(withAvatars))
	f.Add(standin.NewEntity(0, "scene", 2, 10).WithMetadata(`{"multiplayerId":1}`).File())
	f.Fuzz(func(t *testing.T, file []byte) {
		entity, _ := catalyst.ParseEntity(file)
		hashes := sorted(slices.Concat(entity.Content, entity.Optional))
		invalid := slices.ContainsFunc(hashes, func(hash string) bool { return !catalyst.ValidHash(hash) })
		if invalid || len(slices.Compact(hashes)) != len(hashes) || !bytes.Contains(file, entity.Metadata) {
			t.Errorf("got %+v", entity)
		}
	})
}
