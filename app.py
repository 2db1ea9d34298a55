"""`streamlit run app.py [-- MODEL_OR_FOLDER]`"""

from inspector.page import main
from inspector.process import collect_garbage_rarely

collect_garbage_rarely()
main()
