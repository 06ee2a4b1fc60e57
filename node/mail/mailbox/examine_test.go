package mailbox_test

import (
	"testing"

	"moot/acceptance/nodetest"
	"moot/node/api"
	"moot/node/attachment"
	"moot/node/mail/mailbox"
)

func TestASecretReachesAnotherNodeOnlyByName(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Federation(t, "ana", "bob")
	ana, bob := member{nodes[0], t, "ops"}, member{nodes[1], t, "ops"}
	nodetest.Must(ana.Node, api.CreateRoom, mailbox.NewRoom{Name: "ops"})
	const content = "DB_PASS" + "WORD=k9#Qz!v2Lm8@Xw\n"
	file := nodetest.Must(ana.Node, api.UploadToRoom.At("ops"), api.Bytes(content))
	file.Name = ".env"
	letter := mailbox.Letter{Text: "settings", Attachments: []mailbox.Attachment{file}}
	ana.say(letter) // nobody else reads the room yet

	ana.add("bob")
	bob.awaitMembers("ana", "bob")
	bob.awaitTexts("settings")
	fetch := api.GetAttachment.At("ops", string(file.Digest))
	nodetest.Refused(bob.Node, fetch, api.None{}, attachment.ErrSecret)
	ana.refused(letter, attachment.ErrSecret)
	ana.refused(mailbox.Letter{Bcc: []string{"bob"}, Attachments: letter.Attachments}, attachment.ErrSecret)
	pasted := mailbox.Letter{Text: "--- /dev/null\n+++ b/.env\n@@ -0,0 +1 @@\n+" + content}
	ana.refused(pasted, attachment.ErrSecret)

	letter.AllowSecrets, pasted.AllowSecrets = []string{".env"}, []string{".env"}
	ana.say(pasted)
	ana.say(letter)
	if got := nodetest.Must(bob.Node, fetch, api.None{}); string(got) != content {
		t.Errorf("bob got %q", got)
	}
}
