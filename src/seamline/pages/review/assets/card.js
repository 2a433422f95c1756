// The open clip: its words, speaker and figures, and the list around it.

const LIST_BEFORE = 2;
const LIST_ROWS = 10;
let chosenSide = sides[0];

const isTyping = () => document.activeElement.matches(TEXT_BOXES);
const leaveControl = () => byId("clip").focus({ preventScroll: true });

const parts = new Map(
  sides.map((side) => {
    const box = html("textarea", {
      rows: 2,
      dir: "auto",
      maxlength: 20000,
      "aria-label": `Words${side && ` of part ${side}`}`,
      placeholder: "No words",
    });
    box.oninput = () => typeWords(current(), side, box.value);
    box.onfocus = () => chooseSide(side);
    box.onblur = () => {
      if (typing && !tidy(box.value) && current().text(side))
        tell("A text cannot be emptied. Drop the clip if it has no words.");
      endTyping();
      showClip();
    };
    box.onkeydown = (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      if (event.ctrlKey || event.metaKey) return play(side);
      const isEmptied = typing && !tidy(box.value);
      leaveControl();
      if (!isEmptied) next();
    };
    const button = (label, key, everywhere) =>
      html("button", { type: "button", onclick: () => askName(side, everywhere) }, `${label} `, html("kbd", {}, key));
    const own = {
      box,
      listening: html("div", { class: "listening" }),
      was: html("p", { class: "muted" }),
      name: html("strong"),
    };
    own.merge = button("Name or merge", "M", true);
    const speaker = html(
      "div",
      { class: "speaker controls" },
      own.name,
      button("Not this speaker", "S", false),
      own.merge,
    );
    own.node = html("section", { class: "part" }, own.listening, box, own.was, speaker);
    byId("parts").append(own.node);
    return [side, own];
  }),
);

function chooseSide(side) {
  chosenSide = side;
  parts.forEach(({ node }, own) => node.classList.toggle("chosen", own === side));
}

function fateTag(clip) {
  const [fate, tried] = [clip.fate(), clip.fate(moved)];
  if ((fate === KEPT) !== (tried === KEPT))
    return html("span", { class: "tag" }, `would be ${tried === KEPT ? "kept" : "removed"}`);
  if (fate === KEPT) return html("span", { class: "tag kept" }, clip.verdict() === "keep" ? "kept by you" : "kept");
  return html("span", { class: "tag removed" }, fate === DROPPED ? "dropped" : "removed");
}

function showClip() {
  const clip = current();
  [byId("clip").hidden, byId("empty").hidden] = [!clip, Boolean(clip)];
  if (!clip) return;
  byId("uid").textContent = clip.uid;
  byId("position").textContent = `${counted(position + 1)} of ${counted(listed.length)}`;
  byId("fate").replaceChildren(fateTag(clip));
  const fate = clip.fate();
  byId("why").textContent = [KEPT, DROPPED].includes(fate)
    ? ""
    : ((fate === clip.builtFate || clip.rejectedBy) && setup.rejections[clip.at]) || titleOf(fate);
  for (const [side, { box, was, name, merge }] of parts) {
    const [words, found] = [clip.text(side) ?? "", clip.uncorrected(`text${side}`)];
    const isOwnTyping = document.activeElement === box && typing && [tidy(words), ""].includes(tidy(box.value));
    if (!isOwnTyping && box.value !== words) box.value = words;
    box.classList.toggle("corrected", `text${side}` in clip.correction);
    was.textContent = `text${side}` in clip.correction ? `Was: ${found ?? "no words"}` : "";
    const [speaker, voice] = [clip.speaker(side), clip.uncorrected(`speaker${side}`)];
    name.replaceChildren(
      speaker ?? "No speaker",
      html("span", { class: "muted" }, voice != null && voice !== speaker && ` was ${voice}`),
    );
    merge.hidden = speaker == null;
  }
  const weakest = setup.doubts[setup.weakest[clip.at]]?.[0];
  const telling = currentRule()?.columns ?? [view.order || weakest];
  const names = new Set([...setup.doubts.map(([name]) => name), ...rules.flatMap((rule) => rule.columns)]);
  byId("figures").replaceChildren(
    ...[...names].map((name) =>
      html(
        "span",
        { class: telling.includes(name) && "warning", title: fields.get(name).meaning },
        `${name} ${shown(clip.get(name))}`,
      ),
    ),
  );
  byId("undo").disabled = !undoable.length;
  byId("drop").disabled = Boolean(clip.rejectedBy);
}

function showList() {
  const first = Math.max(0, Math.min(position - LIST_BEFORE, listed.length - LIST_ROWS));
  const rows = listed.slice(first, first + LIST_ROWS).map((clip, index) => {
    const words = texts.flatMap((name) =>
      clip.get(name) == null ? [] : [highlighted(clip.get(name), name, terms), " "],
    );
    const mark = clip.isCorrected ? ["Corrected", "✎"] : wasHeard(clip) ? ["Heard", "✓"] : [null, ""];
    const cells = [
      html("span", { class: "muted", title: mark[0] }, mark[1]),
      html("span", { class: "who muted" }, [...new Set(sides.map((side) => clip.speaker(side)))].join(" ")),
      html("span", { dir: "auto" }, words.length ? words : clip.uid),
      view.list === KEPT && clip.fate() === KEPT
        ? html("span", { class: "muted" }, clock(clip.seconds))
        : fateTag(clip),
    ];
    const onclick = () => {
      move(first + index - position);
      leaveControl();
      byId("clip").scrollIntoView({ block: "nearest" });
    };
    return html(
      "li",
      {},
      html("button", { type: "button", tabindex: -1, "aria-current": String(clip === current()), onclick }, cells),
    );
  });
  byId("list").replaceChildren(...rows);
}

function openClip(plays) {
  if (parts.get(chosenSide).box === document.activeElement) leaveControl();
  endTyping();
  closeNaming();
  chooseSide(sides[0]);
  showClip();
  showList();
  writeAddress();
  loadPlayers(plays);
}

function next() {
  markHeard(current());
  tell("");
  move(1);
  showList();
}
