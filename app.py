"""`streamlit run app.py [-- MODEL_OR_FOLDER]`"""

from inspector.page import main

main()
