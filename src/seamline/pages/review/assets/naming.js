// The form that names a clip's speaker, or all of a speaker's clips.

let naming = null; // { side, everywhere } while it is open

// `ann` is the `Ann` that there is, and no second speaker. A speaker's own name can still be spelt anew.
function typedName() {
  const [typed, own] = [tidy(byId("name").value), current().speaker(naming.side)];
  const isSame = (name) => name.toLowerCase() === typed.toLowerCase() && !(naming.everywhere && name === own);
  return speakers.has(typed) ? typed : ([...speakers.keys()].find(isSame) ?? typed);
}

function askName(side, everywhere) {
  const speaker = current().speaker(side);
  naming = { side, everywhere: everywhere && speaker != null };
  byId("naming-what").textContent = naming.everywhere
    ? `Every clip of ${speaker} is by`
    : `This ${side ? `part ${side}` : "clip"} is by`;
  byId("naming").hidden = false;
  byId("name").value = "";
  byId("name").focus();
  showNaming();
}

function showNaming() {
  const [name, own] = [typedName(), current().speaker(naming.side)];
  const others = [...speakers.keys()].filter(
    (other) => other !== own && other.toLowerCase().includes(name.toLowerCase()),
  );
  byId("names").replaceChildren(...others.slice(0, MOST_SPEAKERS).map((value) => html("option", { value })));
  const known =
    speakers.has(name) &&
    `${naming.everywhere ? "Merges with" : "Joins"} ${name}, who has ${plural(speakers.get(name).length, "clip")}.`;
  const result = name && name !== own ? known || "A new name." : "Type a new name, or that of another speaker.";
  const split = speakers.get(name)?.[0]?.get("split");
  const crosses = setup.splitsSpeakers && split && split !== current().get("split");
  const cost = ` They are in ${split}. If both are released already, the next version loses the clips of one split.`;
  byId("naming-result").replaceChildren(result, html("span", { class: "warning" }, Boolean(crosses) && cost));
}

function closeNaming() {
  if (byId("naming").contains(document.activeElement)) leaveControl();
  byId("naming").hidden = true;
  naming = null;
}

byId("name").oninput = showNaming;
byId("naming").onsubmit = (event) => {
  event.preventDefault();
  const [{ side, everywhere }, name] = [naming, typedName()];
  closeNaming();
  if (name && everywhere) renameSpeaker(current().speaker(side), name);
  else if (name) setSpeaker(current(), side, name);
};
