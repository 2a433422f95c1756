"""What is known of LAION's published heads without downloading them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Family:
    """A repository of heads, and the one encoder that they were trained on."""

    title: str
    model: str
    commit: str
    encoder_kind: str
    encoder: str
    encoder_commit: str


_VOICECLAP = ("voiceclap", "laion/voiceclap-commercial", "4e0170bf9a7e29704dd3a26ca92855b3cdd8706c")
FAMILIES = {
    "voicenet": Family(
        "VoiceNet",
        "laion/voicenet-dimension-predictors-commercial",
        "cdafe5170561eaadb09f012ed5ae48e4f82b7b91",
        *_VOICECLAP,
    ),
    "genuineness": Family(
        "genuineness",
        "laion/voiceclap-commercial-genuineness",
        "36526b2264d92c61b372248253de4270791f52ee",
        *_VOICECLAP,
    ),
    "blend": Family(
        "vocal-burst blend",
        "laion/voiceclap-commercial-vocalburst-blend",
        "fe7086f447f1de2aeb0fbf78f02b99b9c5e5074a",
        *_VOICECLAP,
    ),
    "emonet": Family(
        "EmoNet",
        "laion/Empathic-Insight-Voice-Plus",
        "9ceb45912f4d555fc0210e92ec8459234b3992ec",
        "whisper",
        "laion/BUD-E-Whisper",
        "9400e6740ea103bf619a4ce66374576fab8a4e23",
    ),
}
# Heads of the same layout that read another encoder.
OTHER_ENCODERS = {"laion/Empathic-Insight-Voice-Small": "mkrausio/EmoWhisper-AnS-Small-v0.1"}

VOICENET = {
    "TEMP": "tempo", "CHNK": "chunking (higher is fewer pauses)", "SMTH": "smoothness",
    "CLRT": "articulation clarity", "RANG": "pitch range", "EMPH": "emphasis", "DFLU": "disfluency",
    "STRU": "structure", "STNC": "stance", "FOCS": "focus", "VULN": "vulnerability",
    "GEND": "perceived gender", "AGEV": "voice age", "REGS": "register", "VALN": "valence",
    "AROU": "arousal", "VOLT": "volatility", "RESP": "respiration", "TENS": "tension",
    "COGL": "cognitive load", "ATCK": "attack", "BRGT": "brightness", "ROUG": "roughness",
    "HARM": "harmonicity", "FULL": "fullness", "WARM": "warmth", "METL": "metallic timbre",
    "ESTH": "esthetics", "VFLX": "velocity flux", "DARC": "dynamic arc", "ARSH": "arousal shift",
    "VALS": "valence shift", "RCQL": "recording quality", "BKGN": "background noise (4 is silent)",
    "EXPL": "content appropriateness", "R_CHST": "chest resonance", "R_THRT": "throat resonance",
    "R_ORAL": "oral resonance", "R_MASK": "mask resonance", "R_NASL": "nasal resonance",
    "R_HEAD": "head resonance", "R_MIXD": "mixed resonance", "S_CASU": "casual style",
    "S_CONV": "conversational style", "S_FORM": "formal style", "S_DRAM": "dramatic style",
    "S_NARR": "narrator style", "S_NEWS": "newsreader style", "S_TECH": "teacher style",
    "S_AUTH": "authoritative style", "S_PLAY": "playful style", "S_CART": "cartoonish style",
    "S_ASMR": "ASMR style", "S_WHIS": "whisper style", "S_RANT": "ranting style",
    "S_STRY": "storytelling style", "S_MONO": "monologue style",
}  # fmt: skip
PACE_COLUMNS = {"TEMP": "tempo", "CHNK": "chunk", "DFLU": "dflu"}


def top_level(code: str) -> int:
    return {"BKGN": 4, "EXPL": 2}.get(code, 6)


EMOTIONS = (
    "Affection", "Amusement", "Anger", "Astonishment_Surprise", "Awe", "Bitterness", "Concentration",
    "Confusion", "Contemplation", "Contempt", "Contentment", "Disappointment", "Disgust", "Distress",
    "Doubt", "Elation", "Embarrassment", "Emotional_Numbness", "Fatigue_Exhaustion", "Fear",
    "Helplessness", "Hope_Enthusiasm_Optimism", "Impatience_and_Irritability", "Infatuation", "Interest",
    "Intoxication_Altered_States_of_Consciousness", "Jealousy_&_Envy", "Longing", "Malevolence_Malice",
    "Pain", "Pleasure_Ecstasy", "Pride", "Relief", "Sadness", "Sexual_Lust", "Shame", "Sourness",
    "Teasing", "Thankfulness_Gratitude", "Triumph",
)  # fmt: skip
